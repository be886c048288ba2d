"""Where a model is right and wrong: by category, and label against label."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import zip_longest

from labeler.core.metrics import Scores, comparable, score
from labeler.core.posts import Aspect, Post, reading_place
from labeler.core.predictions import Prediction
from labeler.core.scheme import NO_ASPECTS, ONLY_SPANS
from labeler.core.tasks import Task

Pair = tuple[Collection[Aspect], Collection[Aspect]]
"""A post's label, and its prediction."""


def pairs_of(posts: Iterable[Post], found: Iterable[Prediction]) -> list[Pair]:
    return [(x.aspects or (), y.likeliest) for x, y in zip(posts, found, strict=True)]


def scores_by_category(pairs: Sequence[Pair], task: Task) -> dict[str, Scores]:
    """Each on the posts that have it in the label or the prediction. Others have no score."""
    of_category: dict[str | None, list[Pair]] = defaultdict(list)
    for truth, guess in (comparable(*pair, task) for pair in pairs):
        for name in {each.category for each in truth | guess}:
            true, guessed = ([x for x in side if x.category == name] for side in (truth, guess))
            of_category[name].append((true, guessed))
    return {x: score(of_category[x], task) for x in task.categories if x in of_category}


def name_of_no_aspect(task: Task) -> str:
    return NO_ASPECTS if "none" in task.labels else "none"


def confusion(pairs: Iterable[Pair], task: Task) -> dict[str, dict[str, int]]:
    """Aspects by their label, and then by the model's for the same span and category."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for label, prediction in pairs:
        for both in _matched(*comparable(label, prediction, task)):
            true, guessed = (
                name_of_no_aspect(task) if x is None else str(x.sentiment or ONLY_SPANS)
                for x in both
            )
            counts[true][guessed] += 1
    return {name: dict(row) for name, row in counts.items()}


def _matched(truth: set[Aspect], guess: set[Aspect]) -> Iterator[tuple[Aspect | None, ...]]:
    yield from ((each, each) for each in truth & guess)
    unmatched: dict[object, tuple[list[Aspect], list[Aspect]]] = defaultdict(lambda: ([], []))
    for each in sorted(truth ^ guess, key=reading_place):
        unmatched[each.span, each.category][each in guess].append(each)
    for sides in unmatched.values():
        yield from zip_longest(*sides)
