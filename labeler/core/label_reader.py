"""From a claim to a label of the project's task and scheme, or the reason why it is none."""

import re
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

from labeler.core.claims import Claim, Dropped, Mark, Opinion, is_missing
from labeler.core.locating import clear_spans, located
from labeler.core.posts import (
    IMPLICIT,
    MAX_ASPECTS,
    Aspect,
    Post,
    in_reading_order,
    one_line,
)
from labeler.core.scheme import NO_ASPECTS, Label, either, plain_name
from labeler.core.tasks import Task

_ZERO_DECIMALS = re.compile(r"(?<=\d)\.0+$")
_QUOTA_SIGNS = re.compile(r"(?<=\w) ?[+:,=] ?(?=\w)|^\+(?=\d)")
_MOST_NAMES = 100
_ABSENT = ("none", "absent", "not mentioned")


def label_key(name: str) -> str:
    """A column of whole numbers that has gaps is often saved as 1.0, 2.0."""
    return _ZERO_DECIMALS.sub("", name.strip().casefold())


@dataclass(slots=True)
class Names:
    """The labels or categories that a file has, in the order of their coming."""

    known: dict[str, None] = field(default_factory=dict)
    """As the scheme names them."""
    unknown: dict[str, str] = field(default_factory=dict)
    """By their plain names, so that two spellings of one count once."""

    def note(self, name: str, found: str | None) -> None:
        if found is not None:
            self.known[found] = None
        elif not is_missing(name) and len(self.unknown) < _MOST_NAMES:
            usable = _as_a_name(name)
            self.unknown.setdefault(plain_name(usable), usable)

    def update(self, other: Names) -> None:
        self.known |= other.known
        self.unknown |= {x: name for x, name in other.unknown.items() if x not in self.unknown}


class LabelReader:
    """`names` gives the sentiments of labels whose own names do not, such as 0, 1 and 2."""

    def __init__(self, task: Task, names: Mapping[str, Label]) -> None:
        self._task = task
        self._names = {label_key(name): each for name, each in names.items()}
        self._label_named = lru_cache(256)(self._look_up_label)
        self._category_named = lru_cache(256)(self._look_up_category)
        self.dropped: Counter[Dropped] = Counter()
        self.labels_seen, self.categories_seen = Names(), Names()
        self.only_implicit = 0
        """Labels that say "no aspect" because the project cannot hold their implicit ones."""
        self.without_category = 0
        """Labels that say nothing of the project's categories, as an aspect of theirs has none."""

    def sentiment(self, name: Any) -> Label | None:
        """None for an empty cell. Raises ValueError for a label that we do not have."""
        if isinstance(name, list):  # as tools that allow several labels give even one
            for each in name:
                self._label_named(str(each).strip())
            name = " and ".join(map(str, name))
        found = None if name is None else self._label_named(name := str(name).strip())
        if found is None and not is_missing(name):
            raise ValueError(f"the sentiment {name[:40]!r} is not {self._task.scheme}")
        return found

    def is_label(self, cell: Any) -> bool:
        return cell is not None and self._known_label(str(cell).strip()) not in (None, NO_ASPECTS)

    def says_absent(self, cell: Any) -> bool:
        """Whether it is the word for a category that a post does not mention."""
        found = self._known_label(name := str(cell).strip())
        return found == NO_ASPECTS or (
            not found and cell is not None and plain_name(name) in _ABSENT
        )

    def _known_label(self, name: str) -> Label | None:
        scheme = self._task.scheme
        return self._names.get(label_key(name)) or _named(name, scheme.label_named)

    def _look_up_label(self, name: str) -> Label | None:
        found = self._known_label(name)
        found = None if found == NO_ASPECTS else found
        self.labels_seen.note(name, found)
        return found

    def _look_up_category(self, name: str) -> str | None:
        self.categories_seen.note(name, found := _named(name, self._task.scheme.category_named))
        return found

    def _categories(self, given: Any) -> list[str | None]:
        """[None] if there is none, or the project has none. Raises ValueError if one is unknown."""
        if not self._task.categories:
            return [None]
        found = {name: self._category_named(name) for name in _listed(given)}
        if unknown := [name for name, x in found.items() if x is None and not is_missing(name)]:
            raise ValueError(
                f"the category {unknown[0][:60]!r} is not {either(self._task.categories)[:200]}"
            )
        return [*filter(None, found.values())] or [None]

    def note_names(self, claim: Claim) -> None:
        """All of them, since reading a claim stops at its first problem."""
        marks = (claim.marks or [])[:MAX_ASPECTS]
        for mark in marks:
            for name in _listed(mark.category):
                self._category_named(name)
        is_about_post = not (self._task.has_spans or marks)
        for name in [claim.sentiment] if is_about_post else [mark.sentiment for mark in marks]:
            with suppress(ValueError):
                self.sentiment(name)

    def opinion(self, post: Post, claim: Claim) -> Opinion | None:
        """None if the claim is no label at all."""
        aspects, problem, says_more = None, None, False
        if not claim.is_unusable:
            taken, dropped = self._taken(claim)
            if says_more := bool(dropped):
                self.dropped.update(dropped)
            try:
                aspects = self._aspects(post, taken)
            except ValueError as error:
                problem = str(error)
            if problem or says_more:
                self.note_names(claim)
            if aspects is None and not problem:
                return None
            self.only_implicit += aspects == () and Dropped.IMPLICIT_ASPECTS in dropped
            if aspects and self._task.categories:
                self.without_category += not all(each.category for each in aspects)
        as_given = _as_given(claim) if problem or says_more else None
        return Opinion(
            aspects, claim.annotator, problem, as_given, claim.is_ruling, claim.labelled_at
        )

    def _taken(self, claim: Claim) -> tuple[Claim, list[Dropped]]:
        """As much of the claim as this project's labels can hold, and what is left of it."""
        task, marks = self._task, claim.marks or []
        dropped = [Dropped.OTHER_SPANS] * claim.left_out
        if not task.categories:
            dropped += [Dropped.CATEGORIES for x in marks if not is_missing(x.category)]
        if not task.has_implicit:
            dropped += [Dropped.IMPLICIT_ASPECTS for x in marks if x.is_implicit]
        elif not task.has_spans and (about_categories := self._without_spans(marks)):
            spans = (x for x in marks if not x.is_implicit and not self._category_in(x))
            dropped += [Dropped.OTHER_SPANS for _ in spans]
            claim = replace(claim, marks=about_categories)
        return claim, dropped

    def _without_spans(self, marks: list[Mark]) -> list[Mark]:
        """For a sentence project: the marks that have a category, as implicit ones."""
        named = ((x, x.category if _listed(x.category) else self._category_in(x)) for x in marks)
        return [
            Mark(sentiment=mark.sentiment, category=category, is_implicit=True)
            for mark, category in named
            if _listed(category)
        ]

    def _category_in(self, mark: Mark) -> str | None:
        """Tables of a label per category often call the category the aspect."""
        is_name = isinstance(mark.text, str) and is_missing(mark.start)
        return self._task.scheme.category_named(mark.text) if is_name else None

    def _aspects(self, post: Post, claim: Claim) -> tuple[Aspect, ...] | None:
        task = self._task
        if claim.problem:
            raise ValueError(claim.problem)
        if claim.lacks_spans and not (task.has_implicit and not task.has_spans):
            if not claim.marks:
                return None
            raise ValueError(
                "it has only categories, and no spans, so it needs a sentence project with them"
            )
        if not task.has_spans and not self._is_by_category(claim):
            return self._of_whole_post(post, claim)
        if claim.marks is None:
            raise ValueError("it labels no aspects, so it may need a sentence project")
        if len(claim.marks) > MAX_ASPECTS:
            raise ValueError(f"it has over {MAX_ASPECTS:,} aspects")
        marks = [mark for mark in claim.marks if task.has_implicit or not mark.is_implicit]
        spans = [IMPLICIT if mark.is_implicit else located(post.text, mark) for mark in marks]
        sentiments = self._sentiments(marks)
        if task.spans_are_given and spans and not any(sentiments):
            return None
        aspects = in_reading_order(
            Aspect(*span, sentiment, category)
            for span, sentiment, mark in zip(spans, sentiments, marks, strict=True)
            for category in self._categories(mark.category)
        )
        task.check_label(post, aspects)
        return aspects

    def _is_by_category(self, claim: Claim) -> bool:
        """In a sentence project. A label from before it had categories is the whole post's."""
        if not self._task.categories or claim.marks is None:
            return False
        return all(x.is_implicit for x in claim.marks) if claim.marks else claim.sentiment is None

    def _of_whole_post(self, post: Post, claim: Claim) -> tuple[Aspect, ...] | None:
        sentiment = self.sentiment(claim.sentiment)
        if sentiment is None and claim.marks:
            if clear_spans(post.text, claim.marks) != (post.whole_span,):
                if self._task.categories:
                    raise ValueError("its aspects have no category")
                raise ValueError("it labels aspects, and not the post as a whole")
            given = {str(x.sentiment) for x in claim.marks if x.sentiment is not None}
            sentiment = self.sentiment(sorted(given))
        return None if sentiment is None else (Aspect(*post.whole_span, sentiment),)

    def _sentiments(self, marks: list[Mark]) -> list[Label | None]:
        if self._task.judges_sentiment:
            return [self.sentiment(mark.sentiment) for mark in marks]
        with suppress(ValueError):  # in MATE any label marks an aspect
            if all(found := [self.sentiment(mark.sentiment) for mark in marks]):
                return found
        return [None] * len(marks)


def _named(name: str, look_up: Callable[[str], str | None]) -> str | None:
    """4 and 4.0 are one name, whichever of them the scheme has."""
    usable = _as_a_name(name)
    spellings = (name, usable, f"{usable}.0") if usable[-1:].isdecimal() else (name, usable)
    return next(filter(None, map(look_up, spellings)), None)


def _as_a_name(given: str) -> str:
    """As a scheme could have it: `food quality` for `food:quality`, and 1 for +1 or 1.0."""
    return _QUOTA_SIGNS.sub(" ", _ZERO_DECIMALS.sub("", given)).strip()


def _listed(categories: Any) -> list[str]:
    """An aspect may have several. No name holds a comma."""
    if categories is None or categories != categories:
        return []
    names = categories if isinstance(categories, list | tuple) else str(categories).split(",")
    return [name for each in names if (name := str(each).strip())]


def _as_given(claim: Claim) -> dict[str, Any]:
    def plain(fields: Mapping[str, Any]) -> dict[str, Any]:
        given = ((name, x) for name, x in fields.items() if x is not None and x is not False)
        return {name: x if isinstance(x, int) else one_line(str(x)) for name, x in given}

    marks = None if claim.marks is None else [plain(mark._asdict()) for mark in claim.marks]
    return {"marks": marks} | plain({"sentiment": claim.sentiment, "problem": claim.problem})
