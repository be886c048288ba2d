"""What a model is given: a post to read, or a lesson to learn."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from labeler.core.posts import Aspect, Post, Span
from labeler.core.predictions import PredictedAspect, Prediction
from labeler.core.progress import Progress
from labeler.core.scheme import Label, Sentiment

Features = NDArray[np.float32]


Compute = Callable[[Sequence[str]], Mapping[str, Features]]


class FeatureCache(Protocol):
    def __call__(
        self,
        model: str,
        keys: Sequence[str],
        compute: Compute,
        chunk_size: int,
        activity: str,
        progress: Progress,
        *,
        keep: bool = False,
    ) -> dict[str, Features]:
        """What `model` made of each key. `compute` gets those that are not stored yet.

        A key for a text starts with the text's `digest`, so that `remove` can find it.
        With `keep`, new results are stored even by a cache that otherwise only reads.
        """


@dataclass(frozen=True, slots=True)
class ModelInput:
    post: Post
    image_features: Features | None = None
    context: str = ""
    """Generated background. It is given only when rescoring, and never in training."""
    advice: Mapping[str, tuple[Aspect, ...]] = field(default_factory=dict)
    """Other models' answers for this text, by source. Only the teachers read them."""


class Target(NamedTuple):
    """What a label is asked for: a span, one category of it, or an implicit aspect's category."""

    span: Span
    category: str | None = None


def judged_targets(post: Post) -> list[Target]:
    """Those of its aspects that have a label."""
    return [Target(x.span, x.category) for x in post.aspects or () if x.sentiment]


class Request(NamedTuple):
    """What a vision-language model is asked."""

    prompt: str
    picture_path: str | None = None


@dataclass(frozen=True, slots=True)
class Lesson:
    """A post with the answer to learn, from a person or from a model."""

    item: ModelInput
    answer: Prediction
    tags: Features | None = None
    """(words, 3): a teacher's belief in each `Tag`. Without it the answer's spans are certain."""
    weight: float = 1.0

    @classmethod
    def from_label(cls, item: ModelInput, labels: Sequence[Label] = tuple(Sentiment)) -> Self:
        aspects = (
            PredictedAspect(
                *x.span,
                {each: float(each == x.sentiment) for each in labels},
                categories={x.category: 1.0} if x.category else {},
            )
            for x in item.post.aspects or ()
        )
        return cls(item, Prediction(tuple(aspects)))
