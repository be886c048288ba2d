"""CSV and TSV."""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import TextIO

from labeler.core.posts import Post
from labeler.formats import header as headers
from labeler.formats.columns import Columns
from labeler.formats.output import Output
from labeler.formats.rows import MAX_LINE, Row, RowError, lines_of

_SEPARATORS = ",;\t|"
# A spreadsheet runs a cell that starts like this, unless an apostrophe comes first. A cell that
# already has apostrophes there gets one more, so that reading can always take exactly one off.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
# Tokenised text has a space after a quotation mark of its own.
_QUOTED_BY_A_SPREADSHEET = re.compile(r'"(?! )(?:[^"]|"")*"')


def read(path: Path, columns: Columns) -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))
    file = lines_of(path)
    opening = list(islice(file, headers.ROWS_TO_SEARCH))
    splits = [[_split(line, each) for each in _SEPARATORS] for line in opening]
    found = [_likeliest(each, columns) for each in splits]
    candidates = [each[choice] for each, choice in zip(splits, found, strict=True)]
    index = headers.header_index(candidates, columns)
    if index is None:
        raise headers.no_header(candidates, columns)
    header, separator = candidates[index], _SEPARATORS[found[index]]
    if len(header) == 1 and path.suffix.lower() == ".tsv":
        separator = "\t"
    is_bare = separator == "\t" and headers.is_tombert(header)  # it quotes nothing
    rows = csv.reader(
        chain(opening[index + 1 :], file),
        delimiter=separator,
        # Otherwise a text's leading space is its own, and offsets count it.
        skipinitialspace=f"{separator} " in opening[index],
        quoting=csv.QUOTE_NONE if is_bare else csv.QUOTE_MINIMAL,
        strict=True,
    )
    placed = _placed(rows, index + 2)
    if is_bare or headers.is_our_export(header):
        tidy = _unquoted if is_bare else _unguarded
        header = [*map(tidy, header)]
        placed = ((place, [*map(tidy, cells)]) for place, cells in placed)
    yield from headers.rows_under(header, placed, path)


def _split(line: str, separator: str) -> list[str]:
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])


def _likeliest(splits: list[list[str]], columns: Columns) -> int:
    """Of a line's splits by each separator: one that shows a text column, and the widest."""

    def fitness(index: int) -> tuple[bool, int]:
        return any(map(columns.could_be_text, splits[index])), len(splits[index])

    return max(range(len(splits)), key=fitness)


def _placed(rows: Iterable[list[str]], first: int) -> Iterator[tuple[str, list[str]]]:
    number = first - 1
    try:
        for number, cells in enumerate(rows, first):
            yield f"row {number}", cells
    except csv.Error as error:
        raise RowError(f"row {number + 1}: {error}. Check its quotes.") from None


def write(posts: Iterable[Post], output: Output, file: TextIO) -> None:
    # Without the byte-order mark, Excel reads UTF-8 as a legacy code page.
    file.write("\ufeff")
    rows = chain([output.columns], map(output.cells, posts))
    csv.writer(file).writerows(map(_guarded, cells) for cells in rows)


def _guarded(cell: str) -> str:
    return "'" + cell if _FORMULA.match(cell) else cell


def _unguarded(cell: str) -> str:
    return cell.removeprefix("'") if _FORMULA.match(cell) else cell


def _unquoted(cell: str) -> str:
    return cell[1:-1].replace('""', '"') if _QUOTED_BY_A_SPREADSHEET.fullmatch(cell) else cell
