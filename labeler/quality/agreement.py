"""How far annotators agree about the posts that more than one of them labelled."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import combinations

from labeler.core.metrics import score
from labeler.core.posts import Aspect, Span
from labeler.core.scheme import Label
from labeler.core.tasks import Task

Labels = Mapping[str, tuple[Aspect, ...]]
"""One post's label by each annotator."""


@dataclass(frozen=True, slots=True)
class Agreement:
    """Percentages, but for α. A figure is None if there is nothing to work it out from."""

    posts: int
    span_f1: float | None
    """Exact matches, over every pair of annotators."""
    sentiment: float | None
    """How often a pair gave the same one, to a span that both marked."""
    sentiment_alpha: float | None
    """Krippendorff's α for those sentiments: 0 is chance, and 1 is perfect."""


def agreement(posts: Iterable[Labels], task: Task, annotator: str | None = None) -> Agreement:
    """With an `annotator`, it is theirs with the others, and has no α."""
    shared = [x for x in posts if len(x) > 1 and (annotator is None or annotator in x)]
    pairs = [
        (labels[first], labels[second])
        for labels in shared
        for first, second in combinations(labels, 2)
        if annotator in (None, first, second)
    ]
    units = [unit for first, second in pairs for unit in _units([first, second])]
    has_spans = task.finds_spans and any(first or second for first, second in pairs)
    same = sum(first is second for first, second in units)
    all_units = (unit for labels in shared for unit in _units(labels.values()))
    return Agreement(
        posts=len(shared),
        span_f1=score(pairs).span_f1 if has_spans else None,
        sentiment=round(100 * same / len(units), 2) if units else None,
        sentiment_alpha=_alpha(all_units) if annotator is None else None,
    )


def _units(labels: Iterable[tuple[Aspect, ...]]) -> list[list[Label]]:
    """The sentiments given to each span that was marked more than once."""
    by_span: dict[Span, list[Label]] = defaultdict(list)
    for aspect in (aspect for label in labels for aspect in label):
        if aspect.sentiment:
            by_span[aspect.span].append(aspect.sentiment)
    return [given for given in by_span.values() if len(given) > 1]


def _alpha(units: Iterable[list[Label]]) -> float | None:
    def unlike_pairs(counts: Counter[Label]) -> float:
        total = counts.total()
        return (total**2 - sum(count**2 for count in counts.values())) / max(total - 1, 1)

    counted = [Counter(unit) for unit in units]
    expected = unlike_pairs(sum(counted, Counter()))
    return round(1 - sum(map(unlike_pairs, counted)) / expected, 3) if expected else None
