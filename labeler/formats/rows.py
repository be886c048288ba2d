"""What every reader yields, and how it names the place of a problem."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, TextIO

from pydantic import ValidationError

from labeler.errors import LabelerError


class Mark(NamedTuple):
    """An aspect as a file gives it: by its words, its offsets or both."""

    text: Any = None
    start: Any = None
    end: Any = None
    sentiment: Any = None


@dataclass(slots=True)
class Claim:
    """A label in another tool's layout. If it cannot be used, its post is still imported."""

    marks: list[Mark] | None = field(default_factory=list)
    """None if it says nothing about aspects."""
    sentiment: Any = None
    """Of the whole post."""
    annotator: str | None = None
    is_unusable: bool = False
    problem: str | None = None


class Row(NamedTuple):
    place: str
    """Such as "row 7"."""
    cells: Any
    claims: list[Claim] | None = None
    """None if any label is in the cells."""
    picture: bytes | None = None


class RowError(Exception):
    """A problem at one place in a file. Its message lacks only the file's name."""


@contextmanager
def in_file(path: Path) -> Iterator[None]:
    try:
        yield
    except RowError as error:
        raise LabelerError(f"{path}, {error}") from None
    except UnicodeDecodeError:
        raise LabelerError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from None
    except OSError as error:
        raise LabelerError(f"Cannot read {path}: {error.strerror}. Check the path.") from None


def open_text(path: Path) -> TextIO:
    return path.open(encoding="utf-8-sig", newline="")


@contextmanager
def at_row(place: str) -> Iterator[None]:
    try:
        yield
    except UnicodeDecodeError:
        raise  # the whole file's problem
    except ValidationError as error:
        problem = error.errors()[0]
        name = ".".join(map(str, problem["loc"]))
        raise RowError(f"{place}: {name}: {problem['msg']}. Correct it and try again.") from None
    except json.JSONDecodeError as error:
        raise RowError(f"{place}: {_json_problem(error)}. Correct it and try again.") from None
    except (ValueError, RecursionError) as error:
        raise RowError(f"{place}: {error}. Correct it and try again.") from None


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_text("utf-8-sig"))
    except json.JSONDecodeError as error:
        hint = " If it has a post per line, name it .jsonl." if error.msg == "Extra data" else ""
        raise RowError(f"line {error.lineno}: {_json_problem(error)}.{hint}") from None
    except RecursionError:
        raise RowError("line 1: the JSON is nested too deeply to be posts.") from None


def _json_problem(error: json.JSONDecodeError) -> str:
    return f"not valid JSON ({error.msg}, column {error.colno})"
