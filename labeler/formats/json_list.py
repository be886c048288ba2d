"""A JSON file that holds one list of posts."""

from collections.abc import Iterator
from typing import Any

from labeler.core.columns import Columns
from labeler.formats import jsonl, social
from labeler.formats.rows import Row, RowError, Skipped
from labeler.formats.source import Source


def read(source: Source, columns: Columns) -> Iterator[Row | Skipped]:
    for number, item in enumerate(_items(source.json(), columns), 1):
        yield from jsonl.rows_of(f"row {number}", item, source)


def _items(document: Any, columns: Columns) -> list[Any]:
    """The list may be the one list of objects in an object, as many APIs give it."""
    if isinstance(document, list):
        return document
    if isinstance(document, dict):
        has_text = any(isinstance(x, str) and columns.could_be_text(y) for y, x in document.items())
        lists = [x for x in document.values() if isinstance(x, list) and x and type(x[0]) is dict]
        is_one = "words" in document or isinstance(document.get("data"), dict)
        if is_one or social.is_page(document) or "text" in document or (has_text and not lists):
            return [document]
        if len(lists) == 1:
            return lists[0]
    raise RowError(
        "line 1: a .json file must hold a list of posts. Put [ ] around them. "
        "Captions go with --captions."
    )
