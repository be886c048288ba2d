"""Reading and writing files of posts."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from labeler.contexts import Context
from labeler.errors import LabelerError
from labeler.formats import contexts, jsonl, msed, table, twitter
from labeler.formats.records import Row, RowError, at_row, parse_record, read_json
from labeler.posts import Post, TaskKind, is_storable

_READERS: dict[str, Callable[[TextIO], Iterator[Row]]] = {
    ".jsonl": jsonl.read,
    ".ndjson": jsonl.read,
    ".json": twitter.read,
    ".csv": table.read,
    ".tsv": table.read,
}
WRITERS: dict[str, Callable[[Iterable[Post], TaskKind, TextIO], None]] = {
    "jsonl": jsonl.write,
    "csv": table.write,
    "twitter": twitter.write,
}
FORMAT_OF_SUFFIX = {".csv": "csv", ".json": "twitter"}


def files_of(path: Path) -> list[Path]:
    """A folder in MSED's layout stands for its tables."""
    return msed.files_in(path) or [path]


def read_posts(
    path: Path, task: TaskKind = TaskKind.JMASA, *, with_labels: bool = True
) -> Iterator[tuple[str, Post, set[str]]]:
    """Yield each post with its place in the file ("row 7") and the keys that went unused.

    A post that the file gives no id has an empty one.
    """
    with _opened(path) as file:
        reader = _READERS.get(path.suffix.lower())
        if reader is None:
            raise LabelerError(f"{path}: cannot read this kind of file. Use {', '.join(_READERS)}.")
        for place, record in reader(file):
            with at_row(place):
                post, unused = parse_record(record, task, with_labels=with_labels)
            yield place, post, unused


def read_captions(path: Path) -> dict[str, str | None]:
    """Read a JSON object that maps picture names to captions."""
    with _opened(path) as file:
        captions = read_json(file)
    if not isinstance(captions, dict):
        raise LabelerError(f'{path}: captions must be a JSON object such as {{"a.jpg": "A dog"}}.')
    for name, caption in captions.items():
        if caption is not None and not (isinstance(caption, str) and is_storable(caption)):
            raise LabelerError(f"{path}: the caption of {name} is not plain text. Correct it.")
    return captions


def read_contexts(path: Path) -> Iterator[Context]:
    with _opened(path) as file:
        reader = contexts.read_object if path.suffix.lower() == ".json" else jsonl.read
        for place, record in reader(file):
            with at_row(place):
                context = contexts.parse_context(record)
            yield context


def read_text(path: Path) -> str:
    with _opened(path) as file:
        return file.read()


@contextmanager
def _opened(path: Path) -> Iterator[TextIO]:
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            yield file
    except RowError as error:
        raise LabelerError(f"{path}, {error}") from None
    except UnicodeDecodeError:
        raise LabelerError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from None
    except OSError as error:
        raise LabelerError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
