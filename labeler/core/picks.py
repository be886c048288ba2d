"""A place in the queue, and what the annotator is told about it."""

import math
from dataclasses import dataclass
from enum import StrEnum
from typing import Self

from labeler.core.predictions import HARD_DELTA

_NOTABLE_DOUBT = 0.25


class Order(StrEnum):
    GUIDED = "guided"
    """Open quotas, then doubt, with variety."""
    DELTA = "delta"
    """Lowest δ first, and nothing else."""
    RANDOM = "random"


@dataclass(frozen=True, slots=True)
class Pick:
    post_id: str
    delta: float | None
    blind: bool
    """Shown without a pre-annotation, because its label is for measuring models."""
    reason: str

    @classmethod
    def to_measure(cls, post_id: str) -> Self:
        reason = "Drawn at random to measure the model, so nothing is marked for you."
        return cls(post_id, None, True, reason)

    @classmethod
    def because(cls, reason: str, post_id: str, delta: float = math.inf) -> Self:
        return cls(post_id, None if math.isinf(delta) else delta, False, reason)

    @classmethod
    def scored(cls, post_id: str, delta: float, doubt: float, quota: str | None = None) -> Self:
        """`delta` is infinite if no aspect was found."""
        if math.isinf(delta):
            reason = "The model found no aspect in it."
        elif delta <= HARD_DELTA:
            reason = f"The model is unsure here (δ {delta:.2f})."
        elif doubt - (1 - delta) >= _NOTABLE_DOUBT:
            reason = f"The model is unsure which words are aspects (δ {delta:.2f})."
        else:
            reason = f"The model is fairly sure here (δ {delta:.2f})."
        aim = f" It may fill the open {quota} quota." if quota else ""
        return cls.because(reason + aim, post_id, delta)
