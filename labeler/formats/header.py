"""Finding a table's header below any title, and reading the rows under it."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest
from pathlib import Path

from labeler.core.columns import FIELDS, Columns, is_field_name, plain_name
from labeler.core.label_reader import label_key
from labeler.formats import msed
from labeler.formats.rows import Row, RowError, Skipped, excerpt

ROWS_TO_SEARCH = 20

# TomBERT's header is a cell short or names two columns alike, and its labels are numbers.
_TOMBERT_HEADER = ["index", "1label", "2imageid"]
_TOMBERT_NAMES = ["", "sentiment", "image", "text", "aspect"]
_TOMBERT_LABELS = {"0": "NEG", "1": "NEU", "2": "POS"}


def is_tombert(cells: Sequence[str]) -> bool:
    return [*map(plain_name, cells[:3])] == _TOMBERT_HEADER


def header_index(candidates: Sequence[Sequence[str]], columns: Columns) -> int | None:
    """The first row with a name for the text, unless it is a title or a row of data."""
    lone, widest_above = None, 0
    for index, cells in enumerate(candidates):
        names = [cell for cell in cells if cell.strip()]
        if is_tombert(cells):
            return index
        if any(map(columns.could_be_text, names)):
            # Under "id,feedback,type", the row "1,Loved Paris,tweet" is no header.
            is_plain = "text" in columns.chosen or sum(map(is_field_name, names)) > 1
            if len(names) > 1 and (is_plain or len(names) > widest_above):
                return index
            if len(names) == 1 and lone is None and widest_above < 2:
                lone = index
                if plain_name(names[0]) == "text":
                    return index
        widest_above = max(widest_above, len(names)) if names else 0
    if lone is None or "text" in columns.chosen:
        return lone
    # A lone "Review" is a title if every row under it has the same several cells.
    widths = [len(cells) for cells in candidates[lone + 1 :] if any(cells)]
    last = [cells[-1] for cells in candidates[lone + 1 :] if any(cells)]
    return None if len(widths) > 1 and min(widths) == max(widths) > 1 and any(last) else lone


def no_header(candidates: Iterable[Sequence[str]], columns: Columns) -> RowError:
    widest = max(candidates, key=lambda cells: sum(map(bool, cells)), default=[])
    problem = columns.no_text(widest) if any(widest) else "it is empty. Save it again."
    return RowError(f"row 1: {problem}")


def rows_under(
    header: Sequence[str], rows: Iterable[tuple[str, Sequence[str]] | Skipped], path: Path
) -> Iterator[Row | Skipped]:
    """`rows` are places with their cells."""
    has_numbers = is_tombert(header)
    names = _TOMBERT_NAMES if has_numbers else _distinct(header)
    is_msed = msed.has_columns(names)
    count = 0
    for row in rows:
        if isinstance(row, Skipped):
            count += 1
            yield row
            continue
        place, cells = row
        # Files that were joined have a header each. In one column, "text" may be a post.
        if not "".join(cells).strip() or (cells == header and len(header) > 1):
            continue
        count += 1
        if len(cells) > len(names) and "".join(cells[len(names) :]).strip():
            cause = f"it has {len(cells)} cells, and the header has {len(names)}"
            remedy = 'Name every column, and put "quotes" around text that holds the separator.'
            yield Skipped(place, "bad", cause, remedy, as_given=excerpt(cells))
            continue
        named = dict(zip_longest(names, cells, fillvalue=""))
        named.pop("", None)
        if has_numbers:
            number = label_key(named["sentiment"])
            named["sentiment"] = _TOMBERT_LABELS.get(number, named["sentiment"])
        yield Row(place, msed.record(named, path, count) if is_msed else named)


def _distinct(header: Sequence[str]) -> list[str]:
    """A repeated name is numbered. One of our fields gets spaces, so its clash is reported.

    A column with no name gets one, unless it is the first: pandas and R number the rows there.
    """
    seen: Counter[str] = Counter()
    names = []
    for number, cell in enumerate(header, 1):
        name = cell.strip() or (f"column {number}" if number > 1 else "")
        seen[name] += 1
        is_ours = re.fullmatch("|".join([*FIELDS, "aspects", "sentiment"]), name, re.IGNORECASE)
        suffix = " " * seen[name] if is_ours else f" {seen[name]}"
        names.append(name + suffix if name and seen[name] > 1 else name)
    return names
