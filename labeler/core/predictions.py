"""What a model says about a post, and how sure it is."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from labeler.core.posts import Aspect, Span, explicit_spans, reading_place
from labeler.core.scheme import Label, combination

Distribution = Mapping[str, float]

HARD_DELTA = 0.3
"""WisdoM's α: a post is hard when its δ is no higher."""


def delta_of(probabilities: Distribution) -> float:
    """WisdoM's δ (equation 1): the highest probability less the second highest. Low is hard."""
    *_, second, highest = sorted(probabilities.values())
    return highest - second


def normalised(weights: Distribution) -> Distribution:
    return {each: weight / sum(weights.values()) for each, weight in weights.items()}


def likeliest_of(probabilities: Distribution) -> Label:
    return max(probabilities, key=probabilities.__getitem__)


@dataclass(frozen=True, slots=True)
class PredictedAspect:
    """A span in code points, end exclusive, with a distribution over the labels.

    As in a label, a span is repeated for each of its categories, and an implicit one is empty.
    """

    start: int
    end: int
    probabilities: Distribution
    """Empty in a MATE project."""
    confidence: float = 1.0
    """The probability that exactly this span is an aspect."""
    raw_probabilities: Distribution | None = None
    """The model's own, if `probabilities` were fused with a context."""
    categories: Distribution = field(default_factory=dict)
    """How likely each is to be this aspect's. Unlikely ones may be left out."""

    @property
    def is_implicit(self) -> bool:
        return not self.end

    @property
    def category(self) -> str | None:
        return likeliest_of(self.categories) if self.categories else None

    @property
    def span(self) -> Span:
        return Span(self.start, self.end)

    @property
    def sentiment(self) -> Label | None:
        return likeliest_of(self.probabilities) if self.probabilities else None

    @property
    def delta(self) -> float:
        """Without sentiments it is the gap between this span and all the alternatives to it."""
        if not self.probabilities:
            return max(0.0, 2 * self.confidence - 1)
        return delta_of(self.probabilities)

    @property
    def unfused(self) -> PredictedAspect:
        if self.raw_probabilities is None:
            return self
        return replace(self, probabilities=self.raw_probabilities, raw_probabilities=None)


@dataclass(frozen=True, slots=True)
class Prediction:
    aspects: tuple[PredictedAspect, ...]
    missed: float = 0.0
    """The probability that the post has an aspect besides these."""

    @property
    def delta(self) -> float | None:
        """The δ of the hardest aspect, or None when no aspect was found."""
        return min((aspect.delta for aspect in self.aspects), default=None)

    def is_hard(self, alpha: float) -> bool:
        return self.delta is not None and self.delta <= alpha

    @property
    def spans(self) -> tuple[Span, ...]:
        """Each once, and without the implicit aspects."""
        return explicit_spans(self.aspects)

    @property
    def unfused(self) -> Prediction:
        return Prediction(tuple(aspect.unfused for aspect in self.aspects), self.missed)

    @property
    def combination(self) -> str:
        return combination(aspect.sentiment for aspect in self.aspects)

    @property
    def likeliest(self) -> tuple[Aspect, ...]:
        found = (Aspect(x.start, x.end, x.sentiment, x.category) for x in self.aspects)
        return tuple(sorted(found, key=reading_place))


@dataclass(frozen=True, slots=True)
class Calibration:
    """Each label's logit is divided by the temperature, and then its bias is added."""

    temperature: float = 1.0
    bias: tuple[float, ...] = ()
    """In the order of the model's labels, which its distributions follow. Empty for none."""

    def of(self, probabilities: Distribution) -> Distribution:
        biases = self.bias or (0.0,) * len(probabilities)
        pairs = zip(probabilities, biases, strict=True) if probabilities else ()
        power = 1 / self.temperature
        return normalised({x: probabilities[x] ** power * math.exp(bias) for x, bias in pairs})

    def apply(self, prediction: Prediction) -> Prediction:
        aspects = (replace(x, probabilities=self.of(x.probabilities)) for x in prediction.aspects)
        return replace(prediction, aspects=tuple(aspects))
