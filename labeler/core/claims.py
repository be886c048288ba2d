"""From a label as a file or Label Studio gives it to ours. What is unclear is never guessed."""

import re
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from enum import StrEnum
from functools import lru_cache
from typing import Any, NamedTuple

import regex

from labeler.core.posts import (
    IMPLICIT,
    MAX_ASPECTS,
    Aspect,
    Post,
    Span,
    in_reading_order,
    one_line,
    trimmed_aspect,
)
from labeler.core.scheme import NO_ASPECTS, Label, either, plain_name
from labeler.core.tasks import Task

_ZERO_DECIMALS = re.compile(r"(?<=\d)\.0+$")
_WHOLE_NUMBER = re.compile(r"\s*(\d{1,9})(\.0*)?\s*")
_UNSPACED = regex.compile(r"[^\p{ASCII}\p{Latin}\p{Cyrillic}\p{Greek}]")
_QUOTA_SIGNS = re.compile(r"(?<=\w) ?[+:,=] ?(?=\w)|^\+(?=\d)")
_MOST_NAMES = 100
_ABSENT = ("none", "absent", "not mentioned")
_MISSING = frozenset({"", "NA", "N/A", "#N/A", "n/a", "<NA>", "nan", "NaN", "NULL", "null", r"\N"})


class Dropped(StrEnum):
    """What a file can hold that labeler does not take."""

    IMPLICIT_ASPECTS = "implicit_aspects"
    CATEGORIES = "categories"
    OTHER_SPANS = "other_spans"
    PREDICTIONS = "predictions"
    SKIPS = "skips"
    DRAFTS = "drafts"
    REJECTED = "rejected"
    OTHER_PICTURES = "other_pictures"
    BROKEN_CHARACTERS = "broken_characters"


class Mark(NamedTuple):
    """An aspect as a file gives it: by its words, its offsets or both."""

    text: Any = None
    start: Any = None
    end: Any = None
    sentiment: Any = None
    category: Any = None
    is_implicit: bool = False
    """No words name it, as with the service in "We waited an hour"."""
    ordinal: Any = None
    """Which occurrence of its words it is, counted from 0."""
    probabilities: Mapping[str, float] | None = None
    """Of each label, if a model gave it."""


@dataclass(slots=True)
class Claim:
    """A label in another tool's layout. If it cannot be used, its post is still imported."""

    marks: list[Mark] | None = field(default_factory=list)
    """None if it says nothing about aspects."""
    sentiment: Any = None
    """Of the whole post."""
    annotator: str | None = None
    is_ruling: bool = field(default=False, kw_only=True)
    labelled_at: datetime | None = field(default=None, kw_only=True)
    probabilities: Mapping[str, float] | None = field(default=None, kw_only=True)
    """Of each label for the whole post, if a model gave it."""
    is_unusable: bool = False
    problem: str | None = None
    left_out: int = 0
    """Spans that are no aspects of this text, such as opinion words."""
    lacks_spans: bool = False
    """Its layout has categories alone, so it does not say that its aspects have no words."""


class Opinion(NamedTuple):
    """One of a file's labels for a post."""

    aspects: tuple[Aspect, ...] | None
    """None if the post was called unusable, or there is a problem."""
    annotator: str | None = None
    problem: str | None = None
    as_given: Any = None
    """For the history: the claim, if it could not be used or said more than `aspects` hold."""
    is_ruling: bool = False
    """It has Label Studio's ground-truth star, or is the first answer to a review."""
    labelled_at: datetime | None = None


def label_key(name: str) -> str:
    """A column of whole numbers that has gaps is often saved as 1.0, 2.0."""
    return _ZERO_DECIMALS.sub("", name.strip().casefold())


def is_missing(value: Any) -> bool:
    """Whether a cell is empty, or holds what R, pandas or a database writes for an empty one."""
    if isinstance(value, str):
        return value.strip() in _MISSING
    return value is None or value != value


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
            if _clear_spans(post.text, claim.marks) != (post.whole_span,):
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


def given_spans(text: str, claims: list[Claim]) -> tuple[Span, ...]:
    """For MASC: the spans of the first claim that has clear ones, whatever its sentiments."""
    found = (_clear_spans(text, claim.marks or []) for claim in claims)
    return next(filter(None, found), ())


def _clear_spans(text: str, marks: list[Mark]) -> tuple[Span, ...]:
    try:
        return checked_spans(text, marks)
    except ValueError:
        return ()


def checked_spans(text: str, marks: list[Mark]) -> tuple[Span, ...]:
    """In reading order. Raises ValueError if one is unclear, or two overlap."""
    explicit = (mark for mark in marks[:MAX_ASPECTS] if not mark.is_implicit)
    aspects = in_reading_order(Aspect(*located(text, mark), None) for mark in explicit)
    return tuple(each.span for each in aspects)


def located(text: str, mark: Mark) -> Span:
    """Raises ValueError unless the mark can be only one span."""
    words = None if mark.text is None else str(mark.text).strip()
    start, end = _whole_number(mark.start), _whole_number(mark.end)
    if start is None:
        if not words:
            raise ValueError("it has a sentiment and no aspect")
        ordinal = _whole_number(mark.ordinal)
        return _found(text, words) if ordinal is None else _by_ordinal(text, words, ordinal)
    if end is None:
        end = start + len(words or "")
    span = trimmed_aspect(text, start, end, None).span
    if words is not None and words.split() != (held := text[span.start : span.end]).split():
        raise ValueError(
            f"the span {start}-{end} holds {held[:80]!r}, not {words[:80]!r} "
            "(offsets count code points, and the end is exclusive)"
        )
    return span


def _whole_number(value: Any) -> int | None:
    if type(value) is int and value >= 0:
        return value
    if is_missing(value):
        return None
    match = _WHOLE_NUMBER.fullmatch(str(value))
    if match is None:
        raise ValueError(f"the offset {str(value)[:40]!r} is not a whole number")
    return int(match[1])


def _by_ordinal(text: str, words: str, ordinal: int) -> Span:
    """As SetFit counts them: in this very case, and inside other words too."""
    start = -1
    for _ in range(ordinal + 1):
        if (start := text.find(words, start + 1)) < 0:
            raise ValueError(f"the text has no {words[:80]!r} with the ordinal {ordinal}")
    return Span(start, start + len(words))


def occurrences(text: str, words: str) -> list[Span]:
    """Where the text has these whole words, in any case and with any spacing."""
    words = " ".join(words.split())
    matches = _whole_words(words).finditer(text) if 0 < len(words) <= len(text) else ()
    return [Span(*match.span()) for match in matches]


def _found(text: str, words: str) -> Span:
    spans = occurrences(text, words)
    if not spans:
        raise ValueError(f"the aspect {words[:80]!r} is not among the text's words")
    if len(spans) > 1:
        raise ValueError(
            f"the aspect {words[:80]!r} is ambiguous: it occurs {len(spans)} times, with no offset"
        )
    return spans[0]


@lru_cache(8192)
def _whole_words(words: str) -> re.Pattern[str]:
    """So that "bar" is not found in "barely". Scripts such as Chinese have no such edges.

    Tokenised text may have spaces around punctuation: "chef's" is found in "the chef 's soup".
    """
    before = "" if _UNSPACED.match(words[0]) else r"(?<!\w)"
    after = "" if _UNSPACED.match(words[-1]) else r"(?!\w)"
    parts = (r"\s*".join(map(re.escape, re.findall(r"\w+|\S", word))) for word in words.split())
    return re.compile(before + r"\s+".join(parts) + after, re.IGNORECASE)
