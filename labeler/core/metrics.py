"""Exact-match scores, as the GMP paper reports them."""

import math
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace

from labeler.core.posts import Aspect, Post, explicit_spans
from labeler.core.predictions import Prediction
from labeler.core.scheme import Label
from labeler.core.tasks import Task

_Z = 1.96


@dataclass(frozen=True, slots=True)
class Scores:
    """Percentages. `precision`, `recall` and `f1` depend on the task.

    JMASA: micro averages, with span and sentiment both right. MATE: the same on spans alone.
    MASC: macro averages over the labels, and `f1` is the harmonic mean of the two.
    Sentence: the same macro averages, and `f1` is `macro_f1`.
    With categories, in any task: micro averages, with the category right too.
    """

    posts: int
    precision: float
    recall: float
    f1: float
    span_f1: float
    """F1 on the spans alone."""
    accuracy: float | None = None
    """Where the spans are given."""
    macro_f1: float | None = None
    """Where the spans are given: the mean of the labels' F1, as WisdoM reports it."""
    with_aspects: int | None = None
    """Posts with an aspect in the label or the prediction. The others do not move the scores."""

    @property
    def headline(self) -> float:
        """The figure by which models are compared."""
        return self.f1 if self.accuracy is None else self.accuracy

    @property
    def bounds(self) -> tuple[float, float]:
        """The headline's 95% interval."""
        return interval(self.headline, self.with_aspects or self.posts)

    def __str__(self) -> str:
        return f"{'F1' if self.accuracy is None else 'accuracy'} {self.headline:.1f}"


def comparable(
    label: Collection[Aspect], prediction: Collection[Aspect], task: Task
) -> tuple[set[Aspect], set[Aspect]]:
    """Both, with only what must match for the prediction to be right.

    A label from before the project had categories says nothing of them, or of implicit aspects.
    """
    lacks_categories = bool(task.categories) and not all(each.category for each in label)
    if task.judges_sentiment and not lacks_categories:
        return {*label}, {*prediction}

    def compared(aspects: Collection[Aspect]) -> set[Aspect]:
        kept = {x if task.judges_sentiment else replace(x, sentiment=None) for x in aspects}
        if lacks_categories:
            return {replace(x, category=None) for x in kept if not x.is_implicit}
        return kept

    return compared(label), compared(prediction)


def score(
    pairs: Iterable[tuple[Collection[Aspect], Collection[Aspect]]], task: Task = Task.JMASA
) -> Scores:
    """Score (true aspects, predicted aspects) pairs, one per post."""
    true, predicted, right = (Counter[Label | None]() for _ in range(3))
    posts = with_aspects = spans = right_spans = 0
    for label, prediction in pairs:
        posts += 1
        with_aspects += bool(label or prediction)
        truth, guess = comparable(label, prediction, task)
        true.update(each.sentiment for each in truth)
        predicted.update(each.sentiment for each in guess)
        right.update(each.sentiment for each in truth & guess)
        marked, found = explicit_spans(truth), explicit_spans(guess)
        spans += len(marked) + len(found)
        right_spans += len({*marked} & {*found})
    hits = right.total()
    micro = Scores(
        posts=posts,
        precision=_percent(hits, predicted.total()),
        recall=_percent(hits, true.total()),
        f1=_percent(2 * hits, true.total() + predicted.total()),
        span_f1=_percent(2 * right_spans, spans),
        with_aspects=with_aspects,
    )
    if task.measure == "F1":
        return micro
    precision, recall = (
        sum(right[each] / (counts[each] or 1) for each in task.labels) / len(task.labels)
        for counts in (predicted, true)
    )
    each_f1 = (2 * right[each] / (true[each] + predicted[each] or 1) for each in task.labels)
    macro_f1 = _percent(sum(each_f1), len(task.labels))
    harmonic = _percent(2 * precision * recall, precision + recall)
    return replace(
        micro,
        precision=_percent(precision, 1),
        recall=_percent(recall, 1),
        f1=macro_f1 if task.labels_whole_post else harmonic,
        accuracy=micro.recall,
        macro_f1=macro_f1,
    )


def score_posts(labelled: Iterable[Post], found: Iterable[Prediction], task: Task) -> Scores:
    pairs = zip(labelled, found, strict=True)
    return score(((post.aspects or (), prediction.likeliest) for post, prediction in pairs), task)


def interval(percent: float, posts: int) -> tuple[float, float]:
    """Wilson's 95% interval. It takes each post for one trial, so for F1 it is approximate."""
    share, slack = percent / 100, _Z**2 / posts
    middle = (share + slack / 2) / (1 + slack)
    half = _Z * math.sqrt((share * (1 - share) + slack / 4) / posts) / (1 + slack)
    return _percent(middle - half, 1), _percent(middle + half, 1)


def _percent(part: float, whole: float) -> float:
    return round(100 * part / whole, 2) if whole else 0.0
