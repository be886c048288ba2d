"""What a model says about a post, and how sure it is."""

from collections.abc import Mapping
from dataclasses import dataclass

from labeler.posts import Aspect, Sentiment, Span, combination


@dataclass(frozen=True, slots=True)
class PredictedAspect:
    """A span in code points, end exclusive, with a distribution over the three sentiments."""

    start: int
    end: int
    probabilities: Mapping[Sentiment, float]
    """Empty in a MATE project."""
    confidence: float = 1.0
    """The probability that exactly this span is an aspect."""

    @property
    def span(self) -> Span:
        return Span(self.start, self.end)

    @property
    def sentiment(self) -> Sentiment | None:
        return max(Sentiment, key=self.probabilities.__getitem__) if self.probabilities else None

    @property
    def delta(self) -> float:
        """WisdoM's δ (equation 1): the gap between the two likeliest sentiments. Low is hard.

        Without sentiments it is the gap between this span and all the alternatives to it.
        """
        if not self.probabilities:
            return max(0.0, 2 * self.confidence - 1)
        values = self.probabilities.values()
        return max(0.0, 2 * max(values) + min(values) - 1)


@dataclass(frozen=True, slots=True)
class Prediction:
    aspects: tuple[PredictedAspect, ...]

    @property
    def delta(self) -> float | None:
        """The δ of the hardest aspect, or None when no aspect was found."""
        return min((aspect.delta for aspect in self.aspects), default=None)

    @property
    def combination(self) -> str:
        return combination(aspect.sentiment for aspect in self.aspects)

    @property
    def likeliest(self) -> tuple[Aspect, ...]:
        return tuple(Aspect(each.start, each.end, each.sentiment) for each in self.aspects)
