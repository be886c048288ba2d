"""Whether more labels still pay."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from labeler.core.metrics import comparable
from labeler.core.posts import Aspect
from labeler.core.tasks import Task

FEWEST_RETRAINS = 3
FEWEST_POSTS = 30
_WORTH_A_DOUBLING = 3.0  # points on dev
_NARROWEST, _WIDEST = 1.9, 4.4
"""How many times the labels must have grown over the retrains that are compared, and may have."""
_LUCK = 1.0
"""Points by which a retrain on other labels would typically score differently."""
_LEAST_DISAGREEMENT = 0.05
"""A model that was lucky on dev may serve throughout. Its flat line is no more certain than that
of models that differ on this share of the posts."""
_Z = 1.96

Labels = Mapping[str, Collection[Aspect]]
"""By dev post."""


class Retrain(NamedTuple):
    labels: int
    answers: Labels
    """Of the model that served after it. If the new model was rejected, that is an older one."""


@dataclass(frozen=True, slots=True)
class Trend:
    gain: float
    """Points on dev that a doubling of the labels has lately added."""
    margin: float
    """Half the width of its 95% interval."""
    is_flat: bool
    """Even the top of that interval is a small gain."""
    posts: int
    """The dev posts on which every one of the models was scored."""
    from_labels: int
    to_labels: int

    def __str__(self) -> str:
        return (
            f"From {self.from_labels:,} to {self.to_labels:,} labels, a doubling added "
            f"{self.gain:.1f} ± {self.margin:.1f} points on the same {self.posts:,} dev posts."
        )


def trend_of(retrains: Sequence[Retrain], truth: Labels, task: Task) -> Trend | None:
    """Fit the scores of the last one or two doublings, all taken on the same dev posts.

    `retrains` come oldest first. None if too few of them share enough posts.
    """
    import numpy as np

    recent, posts = _comparable(retrains, truth)
    if not recent:
        return None
    counts = np.array([[_counts(truth[x], y.answers[x], task) for x in posts] for y in recent])
    hits, totals = counts[..., 0], counts[..., 1]
    sums = totals.sum(1, keepdims=True).clip(min=1)
    scores = 100 * hits.sum(1, keepdims=True) / sums
    doublings = np.log2([each.labels for each in recent])
    centred = doublings - doublings.mean()
    weights = centred / (centred @ centred)
    # How far each post moves the slope. A post that all the models get wrong hardly does.
    pulls = weights @ ((100 * hits - scores * totals) / sums)
    reach = (doublings[-1] - doublings[0]) ** 2
    variance = max(pulls @ pulls, 100**2 * _LEAST_DISAGREEMENT / len(posts) / reach)
    gain, margin = float(weights @ scores[:, 0]), _Z * math.sqrt(variance + 2 * _LUCK**2 / reach)
    span = recent[0].labels, recent[-1].labels
    is_flat = gain + margin < _WORTH_A_DOUBLING
    return Trend(round(gain, 1), round(margin, 1), is_flat, len(posts), *span)


def _comparable(retrains: Sequence[Retrain], truth: Labels) -> tuple[list[Retrain], list[str]]:
    """Older models met fewer dev posts, so going further back costs posts. Weigh the two."""
    chain: list[Retrain] = []
    shared, best = {*truth}, (0.0, 0, {*truth})
    for each in reversed(retrains):
        if chain and each.labels >= chain[-1].labels:
            continue  # a later retrain had as many labels, or fewer
        chain.append(each)
        shared = shared & each.answers.keys()
        growth = chain[0].labels / each.labels
        if growth > _WIDEST and best[1]:
            break
        if growth >= _NARROWEST and len(chain) >= FEWEST_RETRAINS and len(shared) >= FEWEST_POSTS:
            precision = len(shared) * math.log(growth) ** 2
            best = max(best, (precision, len(chain), shared))
    return chain[: best[1]][::-1], sorted(best[2])


def _counts(label: Collection[Aspect], answer: Collection[Aspect], task: Task) -> tuple[int, int]:
    """Twice the right aspects, and all aspects of both. Summed over posts, their ratio is F1.

    Where the spans are given, it is also the accuracy.
    """
    true, said = comparable(label, answer, task)
    return 2 * len(true & said), len(true) + len(said)
