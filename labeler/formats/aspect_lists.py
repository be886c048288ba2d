"""A post's aspects as one list, in labeler's own layout or in those of other tools."""

import ast
import json
import warnings
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from labeler.core.claims import Claim, Mark, is_missing

_KEYS = {
    "text": ("text", "term", "aspect", "target", "aspect_term"),
    "start": ("start", "from", "start_offset"),
    "end": ("end", "to", "end_offset"),
    "sentiment": ("sentiment", "polarity", "label"),
    "category": ("category", "aspect_category", "categories"),
}
_FIELD_OF_KEY = {key: field for field, keys in _KEYS.items() for key in keys}
_FOREIGN_KEYS = _FIELD_OF_KEY.keys() - _KEYS.keys()
_NO_ASPECT = "noaspectterm"  # InstructABSA's tables
_LONGEST_LITERAL = 1_000_000


def literal(cell: str) -> Any:
    """JSON, or the Python that pandas writes for a list. Raises ValueError if it is neither."""
    try:
        return json.loads(cell)
    except json.JSONDecodeError:
        failures = (SyntaxError, ValueError, TypeError, MemoryError, RecursionError)
        with suppress(*failures), warnings.catch_warnings(action="ignore"):
            return ast.literal_eval(cell.strip()[:_LONGEST_LITERAL])
        raise
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def items_of(cell: Any) -> list[Any] | None:
    """None for an empty cell."""
    if isinstance(cell, str) and not is_missing(cell):
        cell = literal(cell)
    if isinstance(cell, dict) and all(isinstance(x, list) for x in cell.values()):
        # Hugging Face `datasets` turns a list of objects into an object of lists.
        return [dict(zip(cell, each, strict=True)) for each in zip(*cell.values(), strict=True)]
    if not isinstance(cell, list) and not is_missing(cell):
        raise ValueError('aspects must be a list such as [{"text": "Paris", "sentiment": "POS"}]')
    return cell if isinstance(cell, list) else None


def are_ours(items: list[Any]) -> bool:
    return all(isinstance(x, dict) and _FOREIGN_KEYS.isdisjoint(x) for x in items)


def claim_of(items: list[Any]) -> Claim:
    marks = [mark for mark in map(_mark, items) if mark.text != _NO_ASPECT]
    opinions = {str(x.get("opinion") or "NULL") for x in items if isinstance(x, dict)} - {"NULL"}
    return Claim(marks, left_out=len(opinions))


def _mark(item: Any) -> Mark:
    if isinstance(item, str):
        return Mark(item)
    if not isinstance(item, Mapping):
        raise ValueError('an aspect must be an object such as {"text": "Paris"}')
    given = {_FIELD_OF_KEY[key]: x for key, x in item.items() if key in _FIELD_OF_KEY}
    words, start, end = given.get("text"), given.get("start"), given.get("end")
    mark = term_mark(words, given.get("sentiment"), given.get("category"), start, end)
    if "start" in item and start is None and end is None and not words:
        return mark._replace(is_implicit=True)
    return mark._replace(probabilities=item["probabilities"]) if "probabilities" in item else mark


def term_mark(
    words: Any, sentiment: Any, category: Any, start: Any = None, end: Any = None
) -> Mark:
    """Data sets write NULL for the words of an implicit aspect, or give it only a category."""
    if not is_missing(words) or not (is_missing(start) or str(start) in (str(end), "-1")):
        return Mark(words, start, end, sentiment, category)
    has_one_offset = is_missing(start) != is_missing(end)
    is_blank = not (has_one_offset or (isinstance(words, str) and words.strip()))
    if words in ("NULL", "null") or (
        is_blank and category not in (None, "") and category == category
    ):
        return Mark(sentiment=sentiment, category=category, is_implicit=True)
    return Mark(words if isinstance(words, str) else None, start, end, sentiment, category)
