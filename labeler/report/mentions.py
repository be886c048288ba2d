"""The aspects that most posts praise, criticise or mention, with examples."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from labeler.core.outlook import chance_right
from labeler.core.posts import Aspect, Post, Span
from labeler.core.predictions import PredictedAspect, Prediction
from labeler.core.scheme import Label, Sentiment, plain_name, sentiment_spelt_by
from labeler.core.tasks import Task

_LISTED = 10
_LISTED_PER_LABEL = 5
_NEGATIONS = {"not", "non", "no", "nor", "or", "and"}
_EXAMPLES = 2
_CONTEXT = 100  # characters on each side of the aspect
_LONGEST_NAME = 80
_BY_PERSON = 2.0  # above any probability


@dataclass(frozen=True, slots=True)
class Example:
    id: str
    before: str
    aspect: str
    after: str
    source: str
    """`person` or `model`."""


@dataclass(frozen=True, slots=True)
class Mention:
    text: str
    """In lower case."""
    posts: int
    of: int
    """Posts that mention it with any sentiment."""
    examples: list[Example]


class _Sighting(NamedTuple):
    sureness: float
    post_id: str
    span: Span
    text_hash: int


def _lists(task: Task) -> dict[Label | None, str]:
    """The name of the list in which each label counts."""
    if not task.has_spans:
        return {}
    if not task.judges_sentiment:
        return dict.fromkeys([None, *task.scheme.labels], "mentioned")
    meant = {label: _sentiment_in(label) for label in task.labels}
    titles = {Sentiment.POS: "praised", Sentiment.NEG: "criticised"}
    # One other label is such as "mixed". Among several, some may be praise by another name.
    if titles.keys() <= {*meant.values()} and [*meant.values()].count(None) <= 1:
        return {x: title for y, title in titles.items() for x in meant if meant[x] is y}
    return {label: f"labelled {label}" for label in task.labels}


def _sentiment_in(label: Label) -> Sentiment | None:
    """As in "very positive", but not in "not positive"."""
    *before, last = plain_name(label).split() or [""]
    return sentiment_spelt_by(last) if _NEGATIONS.isdisjoint(before) else None


def heading(title: str) -> str:
    return f"Most often {title}" if " " in title else f"Most {title}"


class Mentions:
    def __init__(self, task: Task) -> None:
        self._list_of = _lists(task)
        self._lists = [*dict.fromkeys(self._list_of.values())]
        self._listed = _LISTED if len(self._lists) <= 2 else _LISTED_PER_LABEL
        self._totals: Counter[str] = Counter()
        self._counts: dict[str, Counter[str]] = defaultdict(Counter)
        self._best: dict[tuple[str, str], list[_Sighting]] = defaultdict(list)
        self.posts = 0

    def add_label(self, post: Post) -> None:
        self._add(post.id, post.text, ((each, _BY_PERSON) for each in post.aspects or ()))

    def add_prediction(self, post_id: str, text: str, prediction: Prediction) -> None:
        self._add(post_id, text, ((each, chance_right(each)) for each in prediction.aspects))

    def _add(
        self, post_id: str, text: str, aspects: Iterable[tuple[Aspect | PredictedAspect, float]]
    ) -> None:
        self.posts += 1
        if not self._lists:
            return
        names, counted = set(), set()
        for aspect, sureness in aspects:
            if aspect.is_implicit:
                continue
            name = " ".join(text[aspect.start : aspect.end].casefold().split())[:_LONGEST_NAME]
            names.add(name)
            title = self._list_of.get(aspect.sentiment)
            if title and (title, name) not in counted:
                counted.add((title, name))
                self._counts[title][name] += 1
                _keep(
                    self._best[title, name], _Sighting(sureness, post_id, aspect.span, hash(text))
                )
        self._totals.update(names)

    def _top(self, title: str) -> list[str]:
        counts = self._counts[title]
        return heapq.nsmallest(self._listed, counts, key=lambda name: (-counts[name], name))

    def example_ids(self) -> set[str]:
        return {x.post_id for y in self._lists for z in self._top(y) for x in self._best[y, z]}

    def lists(self, posts: dict[str, Post]) -> dict[str, list[Mention]]:
        """`posts` are those of `example_ids`."""

        def mention(title: str, name: str) -> Mention:
            examples = [_example(posts[x.post_id].text, x) for x in self._best[title, name]]
            return Mention(name, self._counts[title][name], self._totals[name], examples)

        return {title: [mention(title, x) for x in self._top(title)] for title in self._lists}


def _keep(best: list[_Sighting], new: _Sighting) -> None:
    """Keep the surest few, with no text twice."""
    if len(best) == _EXAMPLES and new <= best[-1]:
        return
    if all(each.text_hash != new.text_hash for each in best):
        best[:] = sorted([*best, new], reverse=True)[:_EXAMPLES]


def _example(text: str, sighting: _Sighting) -> Example:
    start, end = sighting.span
    before = "…" * (start > _CONTEXT) + text[max(0, start - _CONTEXT) : start]
    after = text[end : end + _CONTEXT] + "…" * (end + _CONTEXT < len(text))
    source = "person" if sighting.sureness == _BY_PERSON else "model"
    return Example(sighting.post_id, before, text[start:end], after, source)
