"""From a label as a file or Label Studio gives it to ours. What is unclear is never guessed."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple

from labeler.core.posts import MAX_ASPECTS, Aspect, Post, Span, in_reading_order, trimmed_aspect
from labeler.core.scheme import SCHEME, Sentiment
from labeler.core.tasks import Task

_ZERO_DECIMALS = re.compile(r"(?<=\d)\.0+$")
_OFFSET = re.compile(r"\s*(\d{1,9})(\.0*)?\s*")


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
    probabilities: Mapping[str, float] | None = field(default=None, kw_only=True)
    """Of each label for the whole post, if a model gave it."""
    is_unusable: bool = False
    problem: str | None = None
    left_out: int = 0
    """Spans that are no aspects of this text, such as opinion words."""


class Opinion(NamedTuple):
    """One of a file's labels for a post."""

    aspects: tuple[Aspect, ...] | None
    """None if the post was called unusable, or there is a problem."""
    annotator: str | None = None
    problem: str | None = None
    as_given: Any = None
    """For the history: the claim, if it could not be used or said more than `aspects` hold."""
    is_ruling: bool = False
    """It has Label Studio's ground-truth star, or answers a review."""


def label_key(name: str) -> str:
    """A column of whole numbers that has gaps is often saved as 1.0, 2.0."""
    return _ZERO_DECIMALS.sub("", name.strip().casefold())


class LabelReader:
    """`names` gives the sentiments of labels whose own names do not, such as 0, 1 and 2."""

    def __init__(self, task: Task, names: Mapping[str, Sentiment]) -> None:
        self._task = task
        self._names = {label_key(name): each for name, each in names.items()}

    def sentiment(self, name: Any) -> Sentiment | None:
        """None for an empty cell. Raises ValueError for a label that we do not have."""
        spelt = "" if name is None else str(name).strip()
        found = self._names.get(label_key(spelt)) or SCHEME.label_named(spelt)
        if spelt and found is None:
            raise ValueError(f"the sentiment {spelt[:40]!r} is not {SCHEME}")
        return found

    def opinion(self, post: Post, claim: Claim) -> Opinion | None:
        """None if the claim is no label at all."""
        if claim.is_unusable:
            return Opinion(None, claim.annotator)
        try:
            aspects = self._aspects(post, claim)
        except ValueError as error:
            return Opinion(None, claim.annotator, str(error), asdict(claim))
        return None if aspects is None else Opinion(aspects, claim.annotator)

    def _aspects(self, post: Post, claim: Claim) -> tuple[Aspect, ...] | None:
        if claim.problem:
            raise ValueError(claim.problem)
        if self._task.labels_whole_post:
            if sentiment := self.sentiment(claim.sentiment):
                return post.with_sentiment(sentiment).aspects
            if claim.marks:
                raise ValueError("it labels aspects, and not the post as a whole")
            return None
        if claim.marks is None:
            raise ValueError("it labels no aspects, so it may need a sentence project")
        if len(claim.marks) > MAX_ASPECTS:
            raise ValueError(f"it has over {MAX_ASPECTS:,} aspects")
        spans = [located(post.text, mark) for mark in claim.marks]
        sentiments = self._sentiments(claim.marks)
        if self._task.spans_are_given and spans and not any(sentiments):
            return None
        aspects = in_reading_order(Aspect(*x, y) for x, y in zip(spans, sentiments, strict=True))
        self._task.check_label(post, aspects)
        return aspects

    def _sentiments(self, marks: list[Mark]) -> list[Sentiment | None]:
        if self._task.judges_sentiment:
            return [self.sentiment(mark.sentiment) for mark in marks]
        with suppress(ValueError):  # in MATE any label marks an aspect
            if all(found := [self.sentiment(mark.sentiment) for mark in marks]):
                return found
        return [None] * len(marks)


def given_spans(text: str, claims: list[Claim]) -> tuple[Span, ...]:
    """For MASC: the first claim's spans, if they are clear, whatever its sentiments."""
    for claim in claims:
        with suppress(ValueError):
            aspects = (
                Aspect(*located(text, mark), None) for mark in (claim.marks or [])[:MAX_ASPECTS]
            )
            return tuple(each.span for each in in_reading_order(aspects))
    return ()


def located(text: str, mark: Mark) -> Span:
    """Raises ValueError unless the mark can be only one span."""
    words = None if mark.text is None else str(mark.text).strip()
    start, end = map(_offset, (mark.start, mark.end))
    if start is None:
        return _found(text, words or "")
    if end is None:
        end = start + len(words or "")
    span = trimmed_aspect(text, start, end, None).span
    if words is not None and words != (held := text[slice(*span)]):
        raise ValueError(
            f"the span {start}-{end} holds {held[:80]!r}, not {words[:80]!r} "
            "(offsets count code points, and the end is exclusive)"
        )
    return span


def _offset(value: Any) -> int | None:
    if value is None or not str(value).strip():
        return None
    match = _OFFSET.fullmatch(str(value))
    if match is None:
        raise ValueError(f"the offset {str(value)[:40]!r} is not a whole number")
    return int(match[1])


def _found(text: str, words: str) -> Span:
    if not words:
        raise ValueError("it has a sentiment and no aspect")
    pattern = r"\s+".join(map(re.escape, words.split()))
    # Whole words, so that "bar" is not found in "barely". Some scripts have no such edges.
    before, after = (
        x if edge.isascii() else "" for x, edge in ((r"(?<!\w)", words[0]), (r"(?!\w)", words[-1]))
    )
    spans = [Span(*x.span()) for x in re.finditer(before + pattern + after, text, re.IGNORECASE)]
    if not spans:
        raise ValueError(f"the aspect {words[:80]!r} is not among the text's words")
    if len(spans) > 1:
        raise ValueError(
            f"the aspect {words[:80]!r} is ambiguous: it occurs {len(spans)} times, with no offset"
        )
    return spans[0]
