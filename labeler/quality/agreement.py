"""How far annotators agree about the posts that more than one of them labelled."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations

from labeler.core.metrics import score
from labeler.core.posts import IMPLICIT, Aspect, explicit_spans
from labeler.core.scheme import Label, combination
from labeler.core.tasks import Task

Labels = Mapping[str, tuple[Aspect, ...]]
"""One post's label by each annotator."""
_Pair = tuple[Collection[Aspect], Collection[Aspect]]


@dataclass(frozen=True, slots=True)
class CategoryAgreement:
    pairs: int
    """Pairs of annotators of a post, of whom at least one gave it the category."""
    f1: float
    """On whether a post has it, wherever they put it."""
    sentiment: float | None
    """How often a pair that both gave it had the same labels for it."""


@dataclass(frozen=True, slots=True)
class Agreement:
    """Percentages, but for α. A figure is None if there is nothing to work it out from."""

    posts: int
    span_f1: float | None
    """Exact matches, over every pair of annotators."""
    sentiment: float | None
    """How often a pair gave the same one, to a span and category that both marked."""
    sentiment_alpha: float | None
    """Krippendorff's α for those sentiments: 0 is chance, and 1 is perfect."""
    category_f1: float | None = None
    """On the categories of the spans that both marked, and of implicit aspects."""
    by_category: dict[str, CategoryAgreement] = field(default_factory=dict)


def agreement(posts: Iterable[Labels], task: Task, annotator: str | None = None) -> Agreement:
    """With an `annotator`, it is theirs with the others, and has no α and no `by_category`."""
    shared = [x for x in posts if len(x) > 1 and (annotator is None or annotator in x)]
    pairs = [
        (labels[first], labels[second])
        for labels in shared
        for first, second in combinations(labels, 2)
        if annotator in (None, first, second)
    ]
    units = [unit for pair in pairs for unit in _units(pair)]
    has_spans = task.finds_spans and any(explicit_spans(x) for pair in pairs for x in pair)
    all_units = (unit for labels in shared for unit in _units(labels.values()))
    with_categories = [pair for pair in pairs if task.categories and _have_categories(pair)]
    return Agreement(
        posts=len(shared),
        span_f1=score(pairs).span_f1 if has_spans else None,
        sentiment=_percent(sum(first == second for first, second in units), len(units)),
        sentiment_alpha=_alpha(all_units) if annotator is None else None,
        category_f1=_category_f1(with_categories),
        by_category=_by_category(with_categories, task) if annotator is None else {},
    )


def _percent(part: int, whole: int) -> float | None:
    return round(100 * part / whole, 2) if whole else None


def _have_categories(labels: Iterable[Iterable[Aspect]]) -> bool:
    """A label from before the project had any says nothing about them."""
    return all(aspect.category for label in labels for aspect in label)


def _units(labels: Collection[Collection[Aspect]]) -> list[list[Label]]:
    """The sentiments given to each aspect that was marked more than once."""
    by_category = _have_categories(labels)
    by_aspect: dict[object, list[Label]] = defaultdict(list)
    for label in labels:
        own = defaultdict(list)
        for each in label:
            if each.sentiment:
                own[each.span, each.category if by_category else None].append(each.sentiment)
        for aspect, given in own.items():
            by_aspect[aspect].append(combination(given))
    return [given for given in by_aspect.values() if len(given) > 1]


def _category_f1(pairs: Sequence[_Pair]) -> float | None:
    same = given = 0
    for pair in pairs:
        spans = {x.span for x in pair[0]} & {x.span for x in pair[1]} | {IMPLICIT}
        first, second = ({(x.span, x.category) for x in y if x.span in spans} for y in pair)
        same += 2 * len(first & second)
        given += len(first) + len(second)
    return _percent(same, given)


def _by_category(pairs: Sequence[_Pair], task: Task) -> dict[str, CategoryAgreement]:
    either, both, same = (Counter[str | None]() for _ in range(3))
    for pair in pairs:
        for name in {each.category for label in pair for each in label}:
            first, second = ({x.sentiment for x in y if x.category == name} for y in pair)
            either[name] += 1
            both[name] += bool(first and second)
            same[name] += first == second
    return {
        name: CategoryAgreement(
            either[name],
            _percent(2 * both[name], either[name] + both[name]) or 0.0,
            _percent(same[name], both[name]) if task.judges_sentiment else None,
        )
        for name in task.categories
        if either[name]
    }


def _alpha(units: Iterable[list[Label]]) -> float | None:
    def unlike_pairs(counts: Counter[Label]) -> float:
        total = counts.total()
        return (total**2 - sum(count**2 for count in counts.values())) / max(total - 1, 1)

    counted = [Counter(unit) for unit in units]
    expected = unlike_pairs(sum(counted, Counter()))
    return round(1 - sum(map(unlike_pairs, counted)) / expected, 3) if expected else None
