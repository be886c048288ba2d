"""Excel workbooks."""

import re
import warnings
import zlib
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from datetime import datetime, time
from itertools import chain, islice
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import openpyxl
from openpyxl.cell import WriteOnlyCell
from openpyxl.utils.cell import range_boundaries
from openpyxl.utils.escape import unescape

from labeler.core.columns import Columns, plain_name
from labeler.core.errors import LabelerError
from labeler.core.posts import Post
from labeler.formats import header as headers
from labeler.formats.output import Output
from labeler.formats.rows import Row, RowError, Skipped
from labeler.formats.source import Source, check_whole_size

_EXACT_BELOW = 10**15  # a spreadsheet keeps 15 digits of a number
_CELL_CHARACTERS = 32_767
_SHEET_ROWS = 1_048_576
_MERGED = re.compile(rb'<(?:\w+:)?mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"')
_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


def read(source: Source, columns: Columns) -> Iterator[Row | Skipped]:
    """Every visible sheet that has a text column."""
    try:
        with source.file.open("rb") as file:
            check_whole_size(sum(part.file_size for part in ZipFile(file).infolist()))
            with warnings.catch_warnings(action="ignore"):  # about styles, which we do not read
                book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            yield from _sheets(book, columns, source)
    except BadZipFile, KeyError, SyntaxError, ValueError, zlib.error:
        raise RowError("sheet 1: it is damaged, or no workbook. Save it again as .xlsx.") from None


def _sheets(book: Any, columns: Columns, source: Source) -> Iterator[Row | Skipped]:
    openings = {x.title: list(islice(_rows(x), headers.ROWS_TO_SEARCH)) for x in book.worksheets}
    visible = [sheet.title for sheet in book.worksheets if sheet.sheet_state == "visible"]
    found = {name: headers.header_index(openings[name], columns) for name in visible}
    tables = {name: openings[name][index:] for name, index in found.items() if index is not None}
    read = [name for name, rows in tables.items() if not _is_codebook(rows, tables.values())]
    if not read:
        raise headers.no_header(chain(*openings.values()), columns)
    for name in read:
        first = (found[name] or 0) + 2
        rows = _with_merged(book[name], first)
        placed = ((f"sheet {name}, row {n}", cells) for n, cells in enumerate(rows, first))
        yield from headers.rows_under(tables[name][0], placed, source.path)
    if passed := [x for x, rows in openings.items() if x not in read and any(map(any, rows))]:
        source.notes.append(
            f"Sheets not read, being hidden or having no posts: {', '.join(passed)}."
        )


def _rows(sheet: Any) -> Iterator[list[str]]:
    sheet.reset_dimensions()  # some programs record too few rows
    return ([*map(_as_text, cells)] for cells in sheet.iter_rows(values_only=True))


def _is_codebook(rows: list[list[str]], tables: Iterable[list[list[str]]]) -> bool:
    """Whether its first column lists the columns of another sheet, the text among them."""
    listed = {plain_name(cells[0]) for cells in rows if cells} - {""}
    others = ({*map(plain_name, table[0])} for table in tables if table is not rows)
    return any(len(listed & names) > 1 for names in others)


def _with_merged(sheet: Any, first: int) -> Iterator[list[str]]:
    """The rows from `first` on. Cells that are merged down a column all get the top one's value."""
    with sheet._get_source() as xml:  # openpyxl lists merged cells only if it loads every cell
        ranges = [range_boundaries(x.decode()) for x in _MERGED.findall(xml.read())]
    starting: dict[int | None, list[tuple[int, int]]] = defaultdict(list)
    for left, top, _, bottom in ranges:
        starting[top].append(((left or 1) - 1, bottom or 0))
    running: dict[int, tuple[int, str]] = {}
    for number, cells in enumerate(islice(_rows(sheet), first - 1, None), first):
        running = {column: each for column, each in running.items() if each[0] >= number}
        for column, (_, value) in running.items() if any(cells) else ():
            cells += [""] * (column + 1 - len(cells))
            cells[column] = value
        for column, bottom in starting.get(number, ()):
            running[column] = bottom, cells[column] if column < len(cells) else ""
        yield cells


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
    rows = (cells for post in posts if fits(post, cells := output.cells(post), output))
    write_rows(chain([output.columns], rows), path)


def fits(post: Post, cells: Iterable[str], output: Output) -> bool:
    """A post that does not is reported as left out."""
    if is_too_long := max(map(len, cells)) > _CELL_CHARACTERS:
        output.lose(post, f"left out, since a cell holds {_CELL_CHARACTERS:,} characters")
        output.left_out += 1
    return not is_too_long


def write_rows(rows: Iterable[Iterable[str]], path: Path, numbers: Container[int] = ()) -> None:
    """Cells are text, so no id is rounded and no post runs as a formula.

    Only the columns at the places in `numbers` hold numbers.
    """
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet("Posts")

    def cell(text: str, is_number: bool) -> Any:
        if is_number:
            return float(text)
        made = WriteOnlyCell(sheet, _NOT_IN_XML.sub(lambda x: f"_x{ord(x[0]):04X}_", text))
        made.data_type, made.number_format = "s", "@"
        return made

    for number, cells in enumerate(rows, 1):
        if number > _SHEET_ROWS:
            raise LabelerError(f"A sheet holds {_SHEET_ROWS:,} rows. Export CSV or JSON Lines.")
        sheet.append(
            [cell(x, number > 1 and n in numbers) if x else None for n, x in enumerate(cells)]
        )
    book.save(path)
