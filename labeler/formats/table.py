"""CSV: one post per row, with its aspects as JSON in one cell."""

import csv
import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import TextIO

from labeler.errors import LabelerError
from labeler.formats import msed
from labeler.formats.records import (
    FIELDS,
    SENTENCE_FIELDS,
    Row,
    RowError,
    fields_of,
    post_record,
)
from labeler.posts import MAX_TEXT_LENGTH, Post, TaskKind

_SEPARATORS = ",;\t|"
_LINES_TO_FIND_HEADER = 20
# A spreadsheet runs a cell that starts like this, unless an apostrophe comes first. A cell that
# already has apostrophes there gets one more, so that reading can always take exactly one off.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")


def read(file: TextIO) -> Iterator[Row]:
    for count, (place, cells) in enumerate(_rows(file), 1):
        yield place, cells if "text" in cells else msed.record(cells, Path(file.name), count)


def _rows(file: TextIO) -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), 100 * MAX_TEXT_LENGTH))
    opening = list(islice(file, _LINES_TO_FIND_HEADER))
    number = 0
    try:
        header_row, separator, names = _find_header(opening)
        is_our_export = tuple(names) in (FIELDS, SENTENCE_FIELDS)
        rows = csv.reader(
            chain(opening[header_row:], file),
            delimiter=separator,
            # Otherwise a text's leading space is its own, and offsets count it.
            skipinitialspace=f"{separator} " in opening[header_row - 1],
            strict=True,
        )
        number = header_row
        for number, cells in enumerate(rows, header_row + 1):
            if any(map(str.strip, cells[len(names) :])):
                raise RowError(
                    f"row {number}: it has {len(cells)} cells, and the header has {len(names)}. "
                    f'Put "quotes" around text that holds {separator!r}.'
                )
            if any(map(str.strip, cells)):
                values = map(_unguarded, cells) if is_our_export else cells
                yield f"row {number}", {k: v for k, v in zip_longest(names, values) if k}
    except csv.Error as error:
        raise RowError(f"row {number + 1}: {error}. Check its quotes.") from None


def _find_header(lines: list[str]) -> tuple[int, str, list[str]]:
    """The header is the first row with a `text` cell or MSED's columns. It shows the separator."""
    for number, line in enumerate(lines, 1):
        for separator in _SEPARATORS:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            names = [cell.strip().lower() for cell in cells]
            if "text" in names or msed.has_columns(names):
                if twice := [name for name in FIELDS if names.count(name) > 1]:
                    raise RowError(f"row {number}: two columns are named {twice[0]}. Rename one.")
                return number, separator, names
    raise RowError("row 1: no column is named text. Give the posts' column that header.")


def write(posts: Iterable[Post], task: TaskKind, file: TextIO) -> None:
    # Without the byte-order mark, Excel reads UTF-8 as a legacy code page.
    file.write("\ufeff")
    writer = csv.DictWriter(file, fields_of(task))
    writer.writeheader()
    for post in posts:
        record = post_record(post, task)
        if record.get("aspects") is not None:
            if task is TaskKind.SENTENCE:
                raise LabelerError(f"Post {post.id} has aspects. Export it as JSON Lines.")
            record["aspects"] = json.dumps(record["aspects"], ensure_ascii=False)
        writer.writerow({name: _guarded(value or "") for name, value in record.items()})


def _guarded(cell: str) -> str:
    return "'" + cell if _FORMULA.match(cell) else cell


def _unguarded(cell: str) -> str:
    return cell.removeprefix("'") if _FORMULA.match(cell) else cell
