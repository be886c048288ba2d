"""Whether more labels still pay."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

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

    def __str__(self) -> str:
        return f"Doubling the labels adds {self.gain:.1f} ± {self.margin:.1f} points on dev."


def trend_of(curve: Sequence[tuple[int, float]]) -> Trend | None:
    """Fit the last two doublings of (labels, score). None if they hold too few models."""
    latest = dict(curve)
    recent = {n: score for n, score in latest.items() if 4 * n >= max(latest) and n}
    if len(recent) < FEWEST_MODELS:
        return None
    from scipy import stats

    fit = stats.linregress([*map(math.log2, recent)], [*recent.values()])
    # SciPy gives no standard error for scores that are all the same.
    error = 0.0 if math.isnan(fit.stderr) else fit.stderr
    gain, margin = float(fit.slope), float(stats.t.ppf(0.975, len(recent) - 2) * error)
    return Trend(round(gain, 1), round(margin, 1), gain + margin < _WORTH_A_DOUBLING)
