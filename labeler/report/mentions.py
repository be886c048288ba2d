"""The aspects that most posts praise, criticise or mention, with examples."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from labeler.core.outlook import chance_right
from labeler.core.posts import Aspect, Post, Span
from labeler.core.predictions import Prediction
from labeler.core.scheme import Sentiment
from labeler.core.tasks import Task

_LISTED = 10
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


class Mentions:
    def __init__(self, task: Task) -> None:
        self._lists: dict[str, Sentiment | None] = {}
        """Each list's name, and the sentiment that it counts. None counts any."""
        if not task.judges_sentiment:
            self._lists = {"mentioned": None}
        elif not task.labels_whole_post:
            self._lists = {"praised": Sentiment.POS, "criticised": Sentiment.NEG}
        self._totals: Counter[str] = Counter()
        self._counts: dict[str, Counter[str]] = defaultdict(Counter)
        self._best: dict[tuple[str, str], list[_Sighting]] = defaultdict(list)
        self.posts = 0

    def add_label(self, post: Post) -> None:
        self._add(post.id, post.text, ((each, _BY_PERSON) for each in post.aspects or ()))

    def add_prediction(self, post_id: str, text: str, prediction: Prediction) -> None:
        sureness = map(chance_right, prediction.aspects)
        self._add(post_id, text, zip(prediction.likeliest, sureness, strict=True))

    def _add(self, post_id: str, text: str, aspects: Iterable[tuple[Aspect, float]]) -> None:
        self.posts += 1
        if not self._lists:
            return
        names, counted = set(), set()
        for aspect, sureness in aspects:
            name = " ".join(text[aspect.start : aspect.end].casefold().split())[:_LONGEST_NAME]
            names.add(name)
            for title, sentiment in self._lists.items():
                if sentiment in (None, aspect.sentiment) and (title, name) not in counted:
                    counted.add((title, name))
                    self._counts[title][name] += 1
                    _keep(
                        self._best[title, name],
                        _Sighting(sureness, post_id, aspect.span, hash(text)),
                    )
        self._totals.update(names)

    def _top(self, title: str) -> list[str]:
        counts = self._counts[title]
        return heapq.nsmallest(_LISTED, counts, key=lambda name: (-counts[name], name))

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
