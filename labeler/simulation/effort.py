"""What a simulated labelling cost, and how strategies compare."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from statistics import fmean, stdev
from typing import NamedTuple

from labeler.core.metrics import comparable
from labeler.core.outlook import Answer, Candidate, Layout
from labeler.core.picks import Order
from labeler.core.posts import Aspect, Post, Role, text_key
from labeler.core.predictions import Prediction
from labeler.core.scheme import Scheme
from labeler.core.tasks import Task
from labeler.queue.pool import Pool
from labeler.queue.ranking import Situation, rank


@dataclass(frozen=True, slots=True)
class Run:
    """One strategy with one seed."""

    labels_to_quota: int | None
    dev_labels: int
    curve: list[tuple[int, float]]
    """Train labels, and the test score of the model that then served."""
    edits: float
    edits_unaided: float
    checks_to_halve: int | None = None


class Step(NamedTuple):
    labels: int
    mean: float
    spread: float


@dataclass(frozen=True, slots=True)
class Effort:
    """One strategy. Lists have an item per seed."""

    labels_to_quota: list[int | None]
    """Train labels spent. None without quotas."""
    dev_labels: list[int]
    curves: list[list[tuple[int, float]]]
    mean_curve: list[Step]
    labels_to_match: int | None
    """Where the mean curve reaches the score with which random's ends. None if it never does."""
    labels_to_match_by_seed: list[int | None]
    edits_per_post: float
    edits_per_post_unaided: float
    checks_to_halve: list[int | None]
    """Test posts to check, in this strategy's order, to find half of the last model's errors."""


def edits_between(shown: Collection[Aspect], wanted: Collection[Aspect]) -> int:
    """Adding an aspect, removing one, changing one and choosing "No aspect" count one each."""
    if not wanted:
        return 1  # that key also dismisses the suggestions
    return _differences({*shown}, {*wanted})


def _differences(first: set[Aspect], second: set[Aspect]) -> int:
    """A wrong aspect and a missing one on the same span are one difference."""
    spare, lacking = (Counter(x.span for x in each) for each in (first - second, second - first))
    return (spare | lacking).total()


def in_queue_order(
    items: Sequence[Post],
    found: Sequence[Prediction],
    order: Order,
    scheme: Scheme,
    situation: Situation | None = None,
    answers: Sequence[Answer] = (),
    size: int | None = None,
) -> list[int]:
    """The places of the first `size` posts that the queue would offer, were these its pool."""
    outlook_of = Layout(scheme).outlook_of
    candidates = (
        Candidate(str(place), Role.TRAIN, text_key(post.text), each.delta, outlook_of(each))
        for place, (post, each) in enumerate(zip(items, found, strict=True))
    )
    picks = rank(
        Pool(candidates, scheme, answers),
        size or len(items),
        situation or Situation(),
        lambda places: (items[int(each)].text for each in places),
        order,
    )
    return [int(each.post_id) for each in picks]


def checks_to_halve(
    labelled: Sequence[Post], found: Sequence[Prediction], order: Order, task: Task
) -> int | None:
    """An error is an aspect that is missing, spurious or wrongly judged. None if there is none."""
    errors = [
        _differences(*comparable(post.aspects or (), each.likeliest, task))
        for post, each in zip(labelled, found, strict=True)
    ]
    if not any(errors):
        return None
    if order is Order.RANDOM:
        return math.ceil(len(errors) / 2)
    totals = [*accumulate(errors[x] for x in in_queue_order(labelled, found, order, task.scheme))]
    return bisect_left(totals, totals[-1] / 2) + 1


def compare(runs: Mapping[Order, Sequence[Run]]) -> dict[str, Effort]:
    means = {order: _mean_curve(each) for order, each in runs.items()}
    goal = None
    if baseline := means.get(Order.RANDOM):
        goal = _never_falling([step.mean for step in baseline])[-1]
    return {
        str(order): Effort(
            labels_to_quota=[run.labels_to_quota for run in each],
            dev_labels=[run.dev_labels for run in each],
            curves=[run.curve for run in each],
            mean_curve=means[order],
            labels_to_match=labels_to_reach([step[:2] for step in means[order]], goal),
            labels_to_match_by_seed=[labels_to_reach(run.curve, goal) for run in each],
            edits_per_post=round(fmean(run.edits for run in each), 2),
            edits_per_post_unaided=round(fmean(run.edits_unaided for run in each), 2),
            checks_to_halve=[run.checks_to_halve for run in each],
        )
        for order, each in runs.items()
    }


def spread_of(values: Sequence[float]) -> float:
    return stdev(values) if len(values) > 1 else 0.0


def _mean_curve(runs: Sequence[Run]) -> list[Step]:
    curves = [dict(run.curve) for run in runs]
    shared = (labels for labels in curves[0] if all(labels in each for each in curves))
    scores = {labels: [each[labels] for each in curves] for labels in shared}
    return [Step(n, round(fmean(x), 2), round(spread_of(x), 2)) for n, x in scores.items()]


def labels_to_reach(curve: Sequence[tuple[int, float]], goal: float | None) -> int | None:
    """The curve is first made never to fall, so that one lucky model does not count."""
    if goal is None or not curve:
        return None
    smooth = [*zip(dict(curve), _never_falling([score for _, score in curve]), strict=True)]
    if smooth[0][1] >= goal:
        return smooth[0][0]
    for (few, low), (many, high) in pairwise(smooth):
        if high >= goal:
            return round(few + (many - few) * (goal - low) / (high - low))
    return None


def _never_falling(scores: Sequence[float]) -> list[float]:
    """Isotonic regression: neighbours that are out of order share their mean."""
    from scipy.optimize import isotonic_regression

    return list(isotonic_regression(scores).x.tolist())
