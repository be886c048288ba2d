"""Exact-match micro scores, as the GMP paper reports them."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from labeler.posts import Aspect


@dataclass(frozen=True, slots=True)
class Scores:
    """Percentages. `precision`, `recall` and `f1` need both span and sentiment right (JMASA)."""

    posts: int
    precision: float
    recall: float
    f1: float
    span_f1: float
    """F1 on the spans alone."""


def score(pairs: Iterable[tuple[Collection[Aspect], Collection[Aspect]]]) -> Scores:
    """Score (true aspects, predicted aspects) pairs, one per post."""
    posts = true = predicted = right = right_spans = 0
    for truth, guess in pairs:
        posts += 1
        true += len(truth)
        predicted += len(guess)
        right += len(set(truth) & set(guess))
        right_spans += len(_spans(truth) & _spans(guess))
    return Scores(
        posts=posts,
        precision=_percent(right, predicted),
        recall=_percent(right, true),
        f1=_percent(2 * right, true + predicted),
        span_f1=_percent(2 * right_spans, true + predicted),
    )


def _spans(aspects: Collection[Aspect]) -> set[tuple[int, int]]:
    return {(aspect.start, aspect.end) for aspect in aspects}


def _percent(part: int, whole: int) -> float:
    return round(100 * part / whole, 2) if whole else 0.0
