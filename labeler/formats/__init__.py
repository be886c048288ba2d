"""Reading and writing files of posts. Each format's module is loaded when it is needed."""

from collections.abc import Iterator
from importlib import import_module
from itertools import islice
from pathlib import Path

from labeler.core.contexts import Context
from labeler.core.errors import LabelerError
from labeler.core.posts import is_storable
from labeler.formats import conll, contexts, header, jsonl, msed
from labeler.formats.entries import Entry, Interpreter
from labeler.formats.rows import at_row, in_file, lines_of, read_json

_READER_OF_FORMAT = {
    "jsonl": "jsonl",
    "json": "twitter",
    "csv": "table",
    "xlsx": "workbook",
    "parquet": "parquet",
    "xml": "semeval",
    "conll": "conll",
    "lines": "lines",
}
_FORMAT_OF_SUFFIX = {name: name for name in _READER_OF_FORMAT} | {
    "ndjson": "jsonl",
    "tsv": "csv",
    "xlsm": "xlsx",
    "bio": "conll",
    "iob": "conll",
}


def files_of(path: Path) -> list[Path]:
    """A folder stands for its tables, if it is MSED or a data set in Parquet files."""
    return msed.files_in(path) or sorted(path.glob("data/*.parquet")) or [path]


def format_of(path: Path, chosen: str | None = None) -> str:
    suffix = path.suffix.lower().removeprefix(".")
    if chosen is None and suffix == "txt":
        with in_file(path):
            opening = list(islice(lines_of(path), header.ROWS_TO_SEARCH))
        if conll.looks_like(opening):
            return "conll"
        if any(line.count("\t") for line in opening[:1]):
            raise LabelerError(f"{path} may be a table. Add --format csv, or --format lines.")
        return "lines"
    if (found := _FORMAT_OF_SUFFIX.get(chosen or suffix)) is None:
        raise LabelerError(
            f"{path}: cannot read this kind of file. Save it as .csv, .xlsx, .jsonl, .json, "
            f".parquet, .xml, .conll or .txt, or give --format: {', '.join(_READER_OF_FORMAT)}."
        )
    return found


def read_entries(path: Path, file_format: str, interpreter: Interpreter) -> Iterator[Entry]:
    reader = import_module(f"{__name__}.{_READER_OF_FORMAT[file_format]}")
    with in_file(path):
        yield from interpreter.entries(reader.read(path, interpreter.columns))


def read_captions(path: Path) -> dict[str, str | None]:
    """Read a JSON object that maps picture names to captions."""
    with in_file(path):
        captions = read_json(path)
    if not isinstance(captions, dict):
        raise LabelerError(f'{path}: captions must be a JSON object such as {{"a.jpg": "A dog"}}.')
    for name, caption in captions.items():
        if caption is not None and not (isinstance(caption, str) and is_storable(caption)):
            raise LabelerError(f"{path}: the caption of {name} is not plain text. Correct it.")
    return captions


def read_contexts(path: Path) -> Iterator[Context]:
    with in_file(path):
        for row in (contexts.read_object if path.suffix.lower() == ".json" else jsonl.read)(path):
            with at_row(row.place):
                context = contexts.parse_context(row.cells)
            yield context


def read_text(path: Path) -> str:
    with in_file(path):
        return path.read_text("utf-8-sig")
