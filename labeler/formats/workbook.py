"""Excel workbooks."""

import logging
import re
import warnings
from collections.abc import Iterable, Iterator
from datetime import datetime, time
from itertools import chain, islice
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import openpyxl
from openpyxl.cell import WriteOnlyCell
from openpyxl.utils.escape import unescape

from labeler.core.errors import LabelerError
from labeler.core.posts import Post
from labeler.formats import header as headers
from labeler.formats.columns import Columns
from labeler.formats.output import Output
from labeler.formats.rows import Row, RowError, check_whole_size

logger = logging.getLogger(__name__)

_EXACT_BELOW = 10**15  # a spreadsheet keeps 15 digits of a number
_CELL_CHARACTERS = 32_767
_SHEET_ROWS = 1_048_576
_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


def read(path: Path, columns: Columns) -> Iterator[Row]:
    """Every visible sheet that has a text column."""
    try:
        with path.open("rb") as file:
            check_whole_size(sum(part.file_size for part in ZipFile(file).infolist()))
            with warnings.catch_warnings(action="ignore"):  # about styles, which we do not read
                book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            yield from _sheets(book, columns, path)
    except (BadZipFile, KeyError, SyntaxError, ValueError):
        raise RowError("sheet 1: it is damaged, or no workbook. Save it again as .xlsx.") from None


def _sheets(book: Any, columns: Columns, path: Path) -> Iterator[Row]:
    passed: dict[str, list[list[str]]] = {}
    for sheet in book.worksheets:
        sheet.reset_dimensions()  # some programs record too few rows
        rows = ([*map(_as_text, cells)] for cells in sheet.iter_rows(values_only=True))
        opening = list(islice(rows, headers.ROWS_TO_SEARCH))
        index = headers.header_index(opening, columns)
        if index is None or sheet.sheet_state != "visible":
            passed[sheet.title] = opening
            continue
        numbered = enumerate(chain(opening[index + 1 :], rows), index + 2)
        placed = ((f"sheet {sheet.title}, row {n}", cells) for n, cells in numbered)
        yield from headers.rows_under(opening[index], placed, path)
    if len(passed) == len(book.worksheets):
        raise headers.no_header(chain(*passed.values()), columns)
    if names := [name for name, rows in passed.items() if any(map(any, rows))]:
        logger.warning("%s: not read, being hidden or having no text: %s.", path, ", ".join(names))


def _as_text(value: Any) -> str:
    if isinstance(value, str):
        return unescape(value)
    if isinstance(value, int | float) and not isinstance(value, bool):
        if abs(value) >= _EXACT_BELOW:
            return f"{value:.14E}"
        return str(int(value) if value == int(value) else value)
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    return "" if value is None else str(value)


def write(posts: Iterable[Post], output: Output, path: Path) -> None:
    """Every cell is text, so no id is rounded and no post runs as a formula."""
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet("Posts")

    def cell(text: str) -> Any:
        made = WriteOnlyCell(sheet, _NOT_IN_XML.sub(lambda x: f"_x{ord(x[0]):04X}_", text))
        made.data_type, made.number_format = "s", "@"
        return made

    sheet.append([*map(cell, output.columns)])
    for number, post in enumerate(posts, 2):
        cells = output.cells(post)
        if number > _SHEET_ROWS:
            raise LabelerError(f"A sheet holds {_SHEET_ROWS:,} rows. Export CSV or JSON Lines.")
        if max(map(len, cells)) > _CELL_CHARACTERS:
            output.lose(post, f"left out, since a cell holds {_CELL_CHARACTERS:,} characters")
        else:
            sheet.append([cell(text) if text else None for text in cells])
    book.save(path)
