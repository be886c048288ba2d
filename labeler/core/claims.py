"""A label as a file or Label Studio gives it, before it is checked."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import Any, NamedTuple

from labeler.core.posts import (
    Aspect,
)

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


def is_missing(value: Any) -> bool:
    """Whether a cell is empty, or holds what R, pandas or a database writes for an empty one."""
    if isinstance(value, str):
        return value.strip() in _MISSING
    return value is None or value != value
