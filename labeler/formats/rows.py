"""What every reader yields, and how it names the place of a problem."""

import json
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from pydantic import ValidationError

from labeler.core.claims import Claim, Opinion
from labeler.core.posts import Post, one_line
from labeler.core.records import RecordError

NO_ASPECT_AT_ALL = "No post in it has an aspect, as in a test file, so all are taken as unlabelled."
_KEPT_CHARACTERS = 1000


@dataclass(slots=True)
class Row:
    place: str
    """Such as "row 7"."""
    cells: Any
    claims: list[Claim] | None = None
    """None if any label is in the cells."""
    picture: bytes | None = None
    is_one_aspect: bool = False
    """Its claim is only a part of the post's label. Rows with the same text give the rest."""
    answer_to: Hashable | None = None
    """In a file with a row per annotation: the other tool's id of what was annotated."""
    is_task: bool = False
    """It is from Label Studio."""
    is_our_layout: bool = False
    """Its `aspects` are as labeler writes them, so a mistake there makes the row bad."""


@dataclass(slots=True)
class Entry:
    """A post, with what the file says about it."""

    place: str
    post: Post
    """Its id is empty if the file gives none. Its label is the one that `opinions` settle on."""
    opinions: list[Opinion] = field(default_factory=list)
    """Oldest first."""
    picture: bytes | None = None
    """A picture that the file itself holds."""
    is_task: bool = False
    """From Label Studio, where anyone in the team may have written it."""
    rows: int = 1
    """How many of the file's rows it stands for. A table may have one per aspect or annotator."""
    claims: Sequence[Claim] = ()
    """When a file is read as suggestions, what its models said."""


class Skipped(NamedTuple):
    """A row that gives no post."""

    place: str
    outcome: Literal["no_text", "bad"]
    cause: str
    remedy: str
    rows: int = 1
    """How many of the file's rows it stands for."""
    as_given: Any = None


class RowError(Exception):
    """A problem that stops a whole file. Its message has the place, and lacks the file's name."""


def bad_row(place: str, error: Exception, content: Any) -> Skipped:
    remedy = error.remedy if isinstance(error, RecordError) else "Correct it and try again."
    return Skipped(place, "bad", cause_of(error), remedy, as_given=excerpt(content))


def excerpt(content: Any) -> str:
    """Enough of a row to know it by."""
    try:
        return one_line(str(content)[:_KEPT_CHARACTERS])
    except RecursionError, ValueError:
        return ""


def cause_of(error: Exception) -> str:
    if isinstance(error, ValidationError):
        problem = error.errors()[0]
        return f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}"
    if isinstance(error, json.JSONDecodeError):
        return f"not valid JSON ({error.msg}, column {error.colno})"
    return "it is nested too deeply" if isinstance(error, RecursionError) else str(error)


@contextmanager
def at_row(place: str) -> Iterator[None]:
    """For a file that one bad row makes useless."""
    try:
        yield
    except (ValueError, RecursionError) as error:
        raise RowError(f"{place}: {cause_of(error)}. Correct it and try again.") from None
