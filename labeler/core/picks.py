"""A place in the queue, and what the annotator is told about it."""

import math
import re
from dataclasses import dataclass
from enum import StrEnum
from typing import Self

from labeler.core.posts import Span
from labeler.core.predictions import HARD_DELTA

_NOTABLE_ERRORS = 0.5
_QUOTED_CHARACTERS = 40


class Order(StrEnum):
    GUIDED = "guided"
    """Open quotas, then the most expected errors, with variety."""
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
        reason = "Drawn at random to measure the model, so it comes with no suggestion."
        return cls(post_id, None, True, reason)

    @classmethod
    def because(cls, reason: str, post_id: str, delta: float = math.inf) -> Self:
        return cls(post_id, None if math.isinf(delta) else delta, False, reason)

    @classmethod
    def scored(cls, post_id: str, delta: float, errors: float, quota: str | None = None) -> Self:
        """`delta` is infinite if no aspect was found."""
        if math.isinf(delta):
            reason = "The model found no aspect, and may have missed one."
        elif delta <= HARD_DELTA:
            reason = "The model is unsure of its suggestion."
        elif errors >= _NOTABLE_ERRORS:
            reason = "The model may well have a wrong or missing aspect here."
        else:
            reason = "The model is fairly sure of its suggestion, but please check it."
        aim = f" It may fill the open {quota} quota." if quota else ""
        return cls.because(reason + aim, post_id, delta)


def quoted(text: str, span: Span) -> str:
    """A span as an annotator can find it: `"pizza"`, or `"pizza" (2 of 3)` if it is repeated."""
    words = text[slice(*span)]
    shown = f'"{words[:_QUOTED_CHARACTERS]}{"…" * (len(words) > _QUOTED_CHARACTERS)}"'
    # Whole words, so that "bar" is not counted in "barely".
    found = re.finditer(rf"(?<![A-Za-z]){re.escape(words)}(?![A-Za-z])", text)
    starts = sorted({span.start, *(each.start() for each in found)})
    return f"{shown} ({starts.index(span.start) + 1} of {len(starts)})" if starts[1:] else shown
