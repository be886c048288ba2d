"""Which format a file is in: by its suffix or, where that does not say, by how it starts."""

import json
import re
from collections.abc import Iterator
from importlib import import_module

from labeler.core.columns import Columns
from labeler.core.errors import LabelerError
from labeler.formats import apc, conll, table, tuples
from labeler.formats.rows import Row, Skipped
from labeler.formats.source import Source

_READERS = {
    "jsonl": "jsonl",
    "json": "json_list",
    "csv": "table",
    "xlsx": "workbook",
    "parquet": "parquet",
    "xml": "semeval",
    "conll": "conll",
    "apc": "apc",
    "tuples": "tuples",
    "lines": "lines",
}
"""Each format's module. It is loaded when it is needed."""
_FORMAT_OF_NAME = {name: name for name in _READERS} | {
    "ndjson": "jsonl",
    "tsv": "csv",
    "xlsm": "xlsx",
    "bio": "conll",
    "iob": "conll",
    "atepc": "conll",
}
_FORMAT_OF_BYTES = {b"PAR1": "parquet", b"PK\x03\x04": "xlsx"}
_NOT_TEXT = {
    b"\xd0\xcf\x11\xe0": "an old or password-protected Office file. Save it as plain .xlsx or .csv",
    b"%PDF-": "a PDF. Put its posts in a .csv",
    b"{\\rtf": "rich text. Save it as plain text",
    b"SQLite format 3": "an SQLite database. Export its table as .csv",
    b"\xfd7zXZ": "packed with xz. Unpack it",
    b"BZh91AY": "packed with bzip2. Unpack it",
    b"\x28\xb5\x2f\xfd": "packed with Zstandard. Unpack it",
    b"ARROW1": "an Arrow file. Save it as Parquet",
}
# Layouts that would otherwise pass for plain lines, by what their lines look like.
_NOT_READ = {
    r"^__label__\S": "fastText's layout",
    r"^#FORMAT=WebAnno": "WebAnno's TSV",
    r"^T\d+\t\S+ \d+ \d+": "brat's standoff layout",
    r"^\d+(\t[^\t]+){9}$": "CoNLL-U",
    r"^\[t\]|^[^#]{0,200}\[[+-]\d\](\[\w+\])*##|^##[a-z]": "Hu and Liu's review layout",
    r"(\t|####)-?\d+,-?\d+ \S+#\S+ \d": "the layout of the ACOS data sets",
    r"\[(B-)?ASP\].+\[(E-)?ASP\]|\$LABEL\$": "PyABSA's layout for inference",
    r"^window\.YTD\.": "the script of an X archive",
    r"(?i)^@(relation|attribute) ": "Weka's ARFF",
    r"(?i)^<(!doctype )?html": "a web page",
}
_OPENS_A_FILE = ("WebAnno's TSV", "the script of an X archive", "a web page")
_STARTS_JSON = re.compile(r'\[\s*(\{\s*("|$)|$)|\{\s*("|$)')


def read_rows(source: Source, file_format: str, columns: Columns) -> Iterator[Row | Skipped]:
    yield from import_module(f"{__package__}.{_READERS[file_format]}").read(source, columns)


def format_of(source: Source, columns: Columns, chosen: str | None) -> str:
    if chosen is not None:
        if chosen not in _FORMAT_OF_NAME:
            raise _unknown(source)
        return _FORMAT_OF_NAME[chosen]
    with source.file.open("rb") as file:
        start = file.read(16)
    if kind := next((x for magic, x in _NOT_TEXT.items() if start.startswith(magic)), None):
        raise LabelerError(f"{source.path} is {kind}.")
    named = _FORMAT_OF_NAME.get(source.suffix)
    if binary := _FORMAT_OF_BYTES.get(start[:4]):
        if binary == "xlsx" and named is None and source.suffix:  # .zip, .docx and .ods start so
            raise _unknown(source)
        return binary
    if named in ("xlsx", "parquet", "xml"):
        return named
    if named in ("json", "jsonl"):
        return _json_kind(source.opening, named)
    top = source.opening[: None if named == "csv" else 1]
    if not any(table.is_header(line, columns, may_be_alone=True) for line in top):
        _refuse_if_not_read(source)
    return named or _by_content(source, columns)


def _json_kind(lines: list[str], default: str) -> str:
    """Many programs give JSON Lines the suffix .json, and some do the opposite."""
    if len(lines) < 2:
        return default
    try:
        json.loads(lines[0])
    except ValueError, RecursionError:
        return "json" if lines[0].startswith("[") or lines[0] == "{" else default
    return "jsonl"


def _refuse_if_not_read(source: Source) -> None:
    lines = [line[:2000] for line in source.opening]
    for pattern, name in _NOT_READ.items():
        seen = lines[:1] if name in _OPENS_A_FILE else lines
        if 2 * sum(bool(re.search(pattern, line)) for line in seen) > len(seen):
            raise _not_read(source, name)


def _not_read(source: Source, layout: str) -> LabelerError:
    return LabelerError(
        f"{source.path} looks like {layout}, which labeler does not read. Convert it to CSV or "
        "JSON Lines. If each line really is a post, add --format lines."
    )


def _by_content(source: Source, columns: Columns) -> str:
    lines = source.opening
    first = lines[0] if lines else ""
    if _STARTS_JSON.match(first):
        return _json_kind(lines, "json" if first.startswith("[") else "jsonl")
    if re.match(r"<\?xml|<(sentences|reviews)\b", first, re.IGNORECASE):
        return "xml"
    for name, layout in (("tuples", tuples), ("apc", apc), ("conll", conll)):
        if layout.looks_like(lines):
            return name
    if table.is_header(first, columns, may_be_alone=not source.suffix):
        return "csv"
    if source.suffix not in ("txt", ""):
        raise _unknown(source)
    if 2 * sum(bool(re.search(r"[^#\s] ?####", line)) for line in lines) > len(lines):
        raise _not_read(source, "a #### layout whose labels are not tuples")
    if "\t" in first:
        raise LabelerError(f"{source.path} may be a table. Add --format csv, or --format lines.")
    return "lines"


def _unknown(source: Source) -> LabelerError:
    return LabelerError(
        f"{source.path}: cannot read this kind of file. Save it as .csv, .xlsx, .jsonl, .json, "
        f".parquet, .xml, .conll or .txt, or give --format: {', '.join(_READERS)}."
    )
