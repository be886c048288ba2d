"""Finding a table's header below any title, and reading the rows under it."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest
from pathlib import Path

from labeler.core.claims import label_key
from labeler.formats import msed
from labeler.formats.columns import Columns, plain_name
from labeler.formats.output import FIELDS
from labeler.formats.rows import Row, RowError

ROWS_TO_SEARCH = 20

# TomBERT's header is a cell short or names two columns alike, and its labels are numbers.
_TOMBERT_HEADER = ["index", "1_label", "2_image_id"]
_TOMBERT_NAMES = ["", "sentiment", "image", "text", "aspect"]
_TOMBERT_LABELS = {"0": "NEG", "1": "NEU", "2": "POS"}


def is_tombert(cells: Sequence[str]) -> bool:
    return [plain_name(x).replace("imageid", "image_id") for x in cells[:3]] == _TOMBERT_HEADER


def header_index(candidates: Sequence[Sequence[str]], columns: Columns) -> int | None:
    """The first row with a name for the text. A lone "Review" is a title if a wider one follows."""
    lone = None
    for index, cells in enumerate(candidates):
        names = [cell for cell in cells if cell.strip()]
        if is_tombert(cells) or any(map(columns.could_be_text, names)):
            if len(names) > 1:
                return index
            lone = index if lone is None else lone
            if plain_name(names[0]) == "text":
                break
    return lone


def no_header(candidates: Iterable[Sequence[str]], columns: Columns) -> RowError:
    widest = max(candidates, key=lambda cells: sum(map(bool, cells)), default=[])
    problem = columns.no_text(widest) if any(widest) else "it is empty. Save it again."
    return RowError(f"row 1: {problem}")


def is_our_export(header: Sequence[str]) -> bool:
    names = tuple(cell.strip().lower() for cell in header[: len(FIELDS) + 1])
    return names in ((*FIELDS, "aspects"), (*FIELDS, "sentiment"))


def rows_under(
    header: Sequence[str], rows: Iterable[tuple[str, Sequence[str]]], path: Path
) -> Iterator[Row]:
    """`rows` are places with their cells."""
    has_numbers = is_tombert(header)
    names = _TOMBERT_NAMES if has_numbers else _distinct(header)
    is_msed = msed.has_columns(names)
    filled = ((place, cells) for place, cells in rows if any(map(str.strip, cells)))
    for count, (place, cells) in enumerate(filled, 1):
        if any(map(str.strip, cells[len(names) :])):
            raise RowError(
                f"{place}: it has {len(cells)} cells, and the header has {len(names)}. "
                'Name every column, and put "quotes" around text that holds the separator.'
            )
        named = {name: cell or "" for name, cell in zip_longest(names, cells) if name}
        if has_numbers:
            named["sentiment"] = _TOMBERT_LABELS.get(
                label_key(named["sentiment"]), named["sentiment"]
            )
        yield Row(place, msed.record(named, path, count) if is_msed else named)


def _distinct(header: Sequence[str]) -> list[str]:
    """A repeated name is numbered. One of our fields gets spaces, so its clash is reported."""
    seen: Counter[str] = Counter()
    names = []
    for name in map(str.strip, header):
        seen[name] += 1
        is_ours = re.fullmatch("|".join([*FIELDS, "aspects", "sentiment"]), name, re.IGNORECASE)
        suffix = " " * seen[name] if is_ours else f" {seen[name]}"
        names.append(name + suffix if name and seen[name] > 1 else name)
    return names
