"""Charts, as SVG that needs no script and no network."""

import io
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

_MAIN, _ACCENT, _QUIET = "#3b6ea5", "#d9822b", "#667085"
_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "font.family": "sans-serif",
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": _QUIET,
    "axes.labelcolor": _QUIET,
    "xtick.color": _QUIET,
    "ytick.color": _QUIET,
}
_drawing = threading.Lock()  # the style is global while a chart is drawn


class Point(NamedTuple):
    labels: int
    score: float
    low: float
    high: float


def learning_curve(points: Sequence[Point], measure: str) -> str:
    def draw(axes: Axes) -> None:
        labels, scores, lows, highs = zip(*points, strict=True)
        axes.vlines(labels, lows, highs, color=_MAIN, alpha=0.35, linewidth=4)
        axes.plot(labels, scores, "o-", color=_MAIN)
        axes.set_xlim(0, 1.08 * max(labels))
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))

    return _svg(draw, "Train labels", f"{measure} on dev")


def compared_curves(curves: Mapping[str, Sequence[tuple[int, float, float]]], measure: str) -> str:
    """Each curve has labels, a mean, and a spread to shade around it."""

    def draw(axes: Axes) -> None:
        for (name, steps), colour in zip(curves.items(), (_MAIN, _ACCENT, _QUIET), strict=False):
            labels, means = [x for x, _, _ in steps], [mean for _, mean, _ in steps]
            axes.plot(labels, means, ".-", color=colour, label=name)
            lows, highs = ([mean + sign * spread for _, mean, spread in steps] for sign in (-1, 1))
            axes.fill_between(labels, lows, highs, color=colour, alpha=0.15, linewidth=0)
        axes.legend(frameon=False, loc="lower right")

    return _svg(draw, "Train labels", f"{measure} on test")


def delta_spread(counts: Sequence[int], alpha: float) -> str:
    def draw(axes: Axes) -> None:
        middles = [(index + 0.5) / len(counts) for index in range(len(counts))]
        colours = [_ACCENT if middle <= alpha else _MAIN for middle in middles]
        axes.bar(middles, counts, 0.9 / len(counts), color=colours)
        axes.set_xlim(0, 1)
        axes.yaxis.set_major_locator(MaxNLocator(integer=True))

    return _svg(draw, "δ, from unsure to sure", "Posts")


def time_spread(seconds: Sequence[float]) -> str:
    """A task left open over lunch would squash the rest, so the last bar holds the slowest."""
    longest = max(1.0, sorted(seconds)[int(0.95 * (len(seconds) - 1))])

    def draw(axes: Axes) -> None:
        clipped = [min(each, longest) for each in seconds]
        axes.hist(clipped, 20, range=(0, longest), color=_MAIN, rwidth=0.9)
        axes.yaxis.set_major_locator(MaxNLocator(integer=True))

    return _svg(draw, "Seconds (the last bar includes all longer times)", "Labels")


def _svg(draw: Callable[[Axes], None], across: str, up: str) -> str:
    with _drawing, matplotlib.rc_context(_STYLE):
        figure = Figure(figsize=(5.4, 2.9), layout="constrained")
        draw(figure.add_subplot(xlabel=across, ylabel=up))
        text = io.StringIO()
        no_metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        figure.savefig(text, format="svg", transparent=True, metadata=no_metadata)
    return "<svg" + text.getvalue().partition("<svg")[2]
