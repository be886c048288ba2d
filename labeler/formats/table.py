"""CSV and TSV."""

import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain, count, islice
from typing import TextIO

from labeler.core.columns import Columns, is_field_name, is_our_table
from labeler.core.posts import Post
from labeler.formats import header as headers
from labeler.formats.output import Output
from labeler.formats.rows import Row, RowError, Skipped, excerpt
from labeler.formats.source import MAX_LINE, Source

_SEPARATORS = ",;\t|"
_MOST_LINES_READ_AGAIN = 3_000_000
# A spreadsheet runs a cell that starts like this, unless an apostrophe comes first. A cell that
# already has apostrophes there gets one more, so that reading can always take exactly one off.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
# Tokenised text has a space after a quotation mark of its own.
_QUOTED_BY_A_SPREADSHEET = re.compile(r'"(?! )(?:[^"]|"")*+"')

Placed = tuple[str, list[str]] | Skipped


def is_header(line: str, columns: Columns, *, may_be_alone: bool) -> bool:
    """For a file whose name does not say that it is a table. "Hello, comment" is no header."""
    splits = [_split(line[:10_000], each) for each in _SEPARATORS]
    cells = splits[_likeliest(splits, columns)]
    if not any(map(columns.could_be_text, cells)):
        return False
    is_plain = "text" in columns.chosen or sum(map(is_field_name, cells)) > 1
    return may_be_alone or (len(cells) > 1 and (is_plain or "text" in map(str.lower, cells)))


def read(source: Source, columns: Columns) -> Iterator[Row | Skipped]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))
    file = source.lines()
    opening = list(islice(file, headers.ROWS_TO_SEARCH))
    splits = [[_split(line, each) for each in _SEPARATORS] for line in opening]
    found = [_likeliest(each, columns) for each in splits]
    candidates = [each[choice] for each, choice in zip(splits, found, strict=True)]
    index = headers.header_index(candidates, columns)
    if index is None:
        raise headers.no_header(candidates, columns)
    header, separator = candidates[index], _SEPARATORS[found[index]]
    if len(header) == 1 and source.suffix == "tsv":
        separator = "\t"
    lines = chain(opening[index + 1 :], file)
    rows: Iterator[Placed]
    if separator == "\t" and headers.is_tombert(header):  # it quotes nothing
        rows = ((f"row {n}", _as_typed(line, separator)) for n, line in enumerate(lines, index + 2))
    else:
        # Otherwise a text's leading space is its own, and offsets count it.
        is_spaced = f"{separator} " in opening[index]
        rows = _Splitter(lines, header, separator, is_spaced).rows(index + 2)
    if is_our_table(header):
        header = [*map(_unguarded, header)]
        rows = (x if isinstance(x, Skipped) else (x[0], [*map(_unguarded, x[1])]) for x in rows)
    yield from headers.rows_under(header, rows, source.path)


class _Splitter:
    """Splits lines into cells by CSV's rules, or as typed where a quotation mark is just text."""

    def __init__(
        self, lines: Iterator[str], header: list[str], separator: str, is_spaced: bool
    ) -> None:
        self._lines = lines
        self._width = len(header)
        self._is_one_column = not "".join(header[1:]).strip()
        self._separator = separator
        self._is_spaced = is_spaced
        # Many programs write TSV with no quoting at all.
        self._may_be_bare = separator == "\t" and len(header) > 1 and not is_our_table(header)
        self._taken: list[str] = []
        self._put_back: deque[str] = deque()
        self._lines_read_again = 0

    def _next_line(self) -> str | None:
        line = self._put_back.popleft() if self._put_back else next(self._lines, None)
        if line is not None:
            self._taken.append(line)
        return line

    def _reader(self) -> Iterator[list[str]]:
        lines = iter(self._next_line, None)
        spaced = self._is_spaced
        return csv.reader(lines, delimiter=self._separator, skipinitialspace=spaced, strict=True)

    def rows(self, first: int) -> Iterator[Placed]:
        reader, taken = self._reader(), self._taken
        for number in count(first):
            place = f"row {number}"
            taken.clear()
            try:
                cells = next(reader)
            except StopIteration:
                return
            except csv.Error as error:
                yield self._first_line_alone(place, str(error))
                reader = self._reader()
                continue
            if len(taken) > 1 and self._may_be_bare and all(map(self._is_whole_row, taken)):
                yield self._first_line_alone(place, "")
            elif self._is_one_column and len(cells) > self._width and taken[0][0] != '"':
                yield place, [self._whole(taken[0])]
            else:
                yield place, cells

    def _whole(self, line: str) -> str:
        """In a table of one column, a comma is text."""
        return line.rstrip("\r\n\t").removesuffix(self._separator * (self._width - 1))

    def _is_whole_row(self, line: str) -> bool:
        """A cell that really spans lines leaves each of them short of separators."""
        return line.isspace() or line.count(self._separator) >= self._width - 1

    def _first_line_alone(self, place: str, error: str) -> Placed:
        line, *later = self._taken
        self._put_back.extendleft(reversed(later))
        self._lines_read_again += len(later)
        if self._lines_read_again > _MOST_LINES_READ_AGAIN:
            raise RowError(f"{place}: many rows open a quote and never close it. Save it again.")
        cells = [self._whole(line)] if self._is_one_column else _as_typed(line, self._separator)
        is_closed = line.count('"') % 2 == 0 and (self._is_one_column or len(cells) == self._width)
        if is_closed or (self._may_be_bare and self._is_whole_row(line)):
            return place, cells
        remedy = 'Check its quotes. Inside a quoted cell, write " as "".'
        return Skipped(place, "bad", error, remedy, as_given=excerpt(line))


def _as_typed(line: str, separator: str) -> list[str]:
    return [*map(_unquoted, line.rstrip("\r\n").split(separator))]


def _split(line: str, separator: str) -> list[str]:
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])


def _likeliest(splits: list[list[str]], columns: Columns) -> int:
    """Of a line's splits by each separator: one that shows a text column, and the widest."""

    def fitness(index: int) -> tuple[bool, int]:
        return any(map(columns.could_be_text, splits[index])), len(splits[index])

    return max(range(len(splits)), key=fitness)


def write(posts: Iterable[Post], output: Output, file: TextIO, separator: str = ",") -> None:
    write_rows(chain([output.columns], map(output.cells, posts)), file, separator)


def write_rows(rows: Iterable[Iterable[str]], file: TextIO, separator: str = ",") -> None:
    """The header is the first row."""
    # Without the byte-order mark, Excel reads UTF-8 as a legacy code page.
    file.write("\ufeff")
    csv.writer(file, delimiter=separator).writerows(map(_guarded, cells) for cells in rows)


def _guarded(cell: str) -> str:
    return "'" + cell if _FORMULA.match(cell) else cell


def _unguarded(cell: str) -> str:
    return cell.removeprefix("'") if _FORMULA.match(cell) else cell


def _unquoted(cell: str) -> str:
    return cell[1:-1].replace('""', '"') if _QUOTED_BY_A_SPREADSHEET.fullmatch(cell) else cell
