"""What the decoder says of one span: its label, or its categories with a label for each."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from labeler.backends.gmp.batch import Array
from labeler.core.posts import IMPLICIT, Span
from labeler.core.predictions import Calibration, PredictedAspect, normalised
from labeler.core.tasks import Task

_LISTED_CATEGORIES = 5


class Verdict(NamedTuple):
    categories: Array
    """(categories,): the chance that each applies. Several may."""
    labels: Array
    """(categories or 1, labels): a distribution for each category."""


def softmax(logits: Array) -> Array:
    highest = logits.max(-1, keepdims=True, initial=-np.inf)  # MATE has no labels
    weights: Array = np.exp(logits - highest, dtype=np.float64)
    weights /= weights.sum(-1, keepdims=True)
    return weights


def verdicts_of(labels: Array, categories: Array | None, calibration: Calibration) -> list[Verdict]:
    """From logits. `categories` is (spans, categories, 1 + labels): each one's own, and what it
    adds to those of the labels.
    """
    logits, chances = labels[:, None], np.empty((len(labels), 0))
    if categories is not None:
        logits = logits + categories[..., 1:]
        chances = np.exp(-np.logaddexp(0, -categories[..., 0], dtype=np.float64))
    bias = calibration.bias[: labels.shape[1]] or 0
    return [
        *map(
            Verdict,
            chances,
            softmax(logits / calibration.temperature + np.array(bias)),
            strict=True,
        )
    ]


def mean_verdict(verdicts: Sequence[Verdict], weights: Sequence[int]) -> Verdict:
    return Verdict(*(np.average(part, 0, weights) for part in zip(*verdicts, strict=True)))


def aspects_of(
    span: Span, verdict: Verdict, task: Task, confidence: float = 1.0
) -> list[PredictedAspect]:
    """A span has its likeliest category, and each other that is more likely than not.

    An implicit aspect needs only half a category to be expected, since doubt about which it is
    gives no reason to think that there is none.
    """

    def labels(row: int) -> dict[str, float]:
        return dict(zip(task.labels, verdict.labels[row].tolist(), strict=True))

    if not task.categories:
        return [PredictedAspect(*span, labels(0), confidence)]
    chances = np.maximum(verdict.categories, 1e-30).tolist()
    first, *others = sorted(range(len(chances)), key=lambda row: -chances[row])
    rivals = [row for row in others if chances[row] <= 0.5]
    sureness = {first: min(1.0, sum(chances[row] for row in (first, *rivals)))}
    if span != IMPLICIT:
        sureness[first] = 1.0
    sureness |= {row: chances[row] for row in others}

    def categories(row: int) -> dict[str, float]:
        shares = normalised({task.categories[x]: chances[x] for x in (row, *rivals)})
        return dict([*shares.items()][:_LISTED_CATEGORIES])

    return [
        PredictedAspect(*span, labels(row), confidence * sure, categories=categories(row))
        for row, sure in sureness.items()
        if sure > 0.5
    ]


def chance_of_more(verdict: Verdict, found: Sequence[PredictedAspect]) -> float:
    """Of an implicit aspect besides those that were `found` in this verdict."""
    return float(1 - np.prod(1 - np.sort(verdict.categories)[::-1][len(found) :]))
