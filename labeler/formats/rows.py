"""What every reader yields, and how it names the place of a problem."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, Literal, NamedTuple

from pydantic import ValidationError

from labeler.core.claims import Claim
from labeler.core.errors import LabelerError

MAX_LINE = 70_000_000  # room for the largest picture, as a data URI
MAX_WHOLE_BYTES = 500_000_000


class Row(NamedTuple):
    place: str
    """Such as "row 7"."""
    cells: Any
    claims: list[Claim] | None = None
    """None if any label is in the cells."""
    picture: bytes | None = None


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


def lines_of(path: Path) -> Iterator[str]:
    """Each with its line end."""
    with path.open(encoding="utf-8-sig", newline="") as file:
        for number, line in enumerate(iter(partial(file.readline, MAX_LINE + 1), ""), 1):
            if len(line) > MAX_LINE:
                raise RowError(f"line {number}: it has over {MAX_LINE:,} characters. Split it.")
            yield line


def check_whole_size(size: int) -> None:
    """For the formats that have to be held in memory."""
    if size > MAX_WHOLE_BYTES:
        raise RowError(
            f"line 1: it holds over {MAX_WHOLE_BYTES:,} bytes. Split it, or save it as JSON Lines "
            "or CSV, which may be of any size."
        )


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
    check_whole_size(path.stat().st_size)
    try:
        return json.loads(path.read_text("utf-8-sig"))
    except json.JSONDecodeError as error:
        hint = " If it has a post per line, name it .jsonl." if error.msg == "Extra data" else ""
        raise RowError(f"line {error.lineno}: {_json_problem(error)}.{hint}") from None
    except RecursionError:
        raise RowError("line 1: the JSON is nested too deeply to be posts.") from None
    except UnicodeDecodeError:
        raise
    except ValueError as error:  # a number with thousands of digits
        raise RowError(f"line 1: {error}.") from None


def _json_problem(error: json.JSONDecodeError) -> str:
    return f"not valid JSON ({error.msg}, column {error.colno})"
