"""Whether more labels still pay."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import linear_regression, pvariance

FEWEST_MODELS = 4
_WORTH_A_DOUBLING = 3.0  # points on dev


@dataclass(frozen=True, slots=True)
class Trend:
    gain: float
    """Points on dev that a doubling of the labels has lately added."""
    margin: float
    """Half the width of its 95% interval."""
    is_flat: bool
    """Even the top of that interval is a small gain."""


def trend_of(curve: Sequence[tuple[int, float]]) -> Trend | None:
    """Fit the last two doublings of (labels, score). None if they hold too few models."""
    latest = dict(curve)
    recent = {n: score for n, score in latest.items() if 4 * n >= max(latest) and n}
    if len(recent) < FEWEST_MODELS:
        return None
    doublings, scores = [*map(math.log2, recent)], [*recent.values()]
    gain, start = linear_regression(doublings, scores)
    misses = sum((y - start - gain * x) ** 2 for x, y in zip(doublings, scores, strict=True))
    freedom = len(recent) - 2
    students_t = 1.96 + 2.4 / freedom + 4.4 / freedom**2  # within 3% from two degrees up
    margin = students_t * math.sqrt(misses / freedom / len(recent) / pvariance(doublings))
    return Trend(round(gain, 1), round(margin, 1), gain + margin < _WORTH_A_DOUBLING)
