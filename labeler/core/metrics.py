"""Exact-match scores, as the GMP paper reports them."""

import math
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace

from labeler.core.posts import Aspect, Post
from labeler.core.predictions import Prediction
from labeler.core.scheme import SCHEME, Sentiment
from labeler.core.tasks import Task

_Z = 1.96


@dataclass(frozen=True, slots=True)
class Scores:
    """Percentages. `precision`, `recall` and `f1` depend on the task.

    JMASA: micro averages, with span and sentiment both right. MATE: the same on spans alone.
    MASC: macro averages over the three sentiments, and `f1` is the harmonic mean of the two.
    Sentence: the same macro averages, and `f1` is `macro_f1`.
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
    """Where the spans are given: the mean of the three sentiments' F1, as WisdoM reports it."""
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


def score(
    pairs: Iterable[tuple[Collection[Aspect], Collection[Aspect]]], task: Task = Task.JMASA
) -> Scores:
    """Score (true aspects, predicted aspects) pairs, one per post."""
    true, predicted, right = (Counter[Sentiment | None]() for _ in range(3))
    posts = with_aspects = right_spans = 0
    for truth, guess in pairs:
        posts += 1
        with_aspects += bool(truth or guess)
        true.update(each.sentiment for each in truth)
        predicted.update(each.sentiment for each in guess)
        right.update(each.sentiment for each in set(truth) & set(guess))
        right_spans += len({each.span for each in truth} & {each.span for each in guess})
    hits = right.total() if task.judges_sentiment else right_spans
    micro = Scores(
        posts=posts,
        precision=_percent(hits, predicted.total()),
        recall=_percent(hits, true.total()),
        f1=_percent(2 * hits, true.total() + predicted.total()),
        span_f1=_percent(2 * right_spans, true.total() + predicted.total()),
        with_aspects=with_aspects,
    )
    if task.finds_spans:
        return micro
    precision, recall = (
        sum(right[each] / (counts[each] or 1) for each in SCHEME.labels) / len(SCHEME.labels)
        for counts in (predicted, true)
    )
    each_f1 = (2 * right[each] / (true[each] + predicted[each] or 1) for each in SCHEME.labels)
    macro_f1 = _percent(sum(each_f1), len(SCHEME.labels))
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
