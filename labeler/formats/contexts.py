"""Contexts as JSON Lines, or as one JSON object of post ids and texts."""

import json
from collections.abc import Iterable, Iterator
from typing import Any, TextIO

from pydantic import BaseModel, ConfigDict, Field

from labeler.core.contexts import IMPORTED, MAX_CONTEXT_LENGTH, Context
from labeler.core.contexts import Source as ContextSource
from labeler.core.posts import is_storable
from labeler.formats import jsonl
from labeler.formats.rows import RowError, at_row
from labeler.formats.source import Source


class _ContextRecord(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    id: str = Field(max_length=500)
    context: str = Field(max_length=MAX_CONTEXT_LENGTH)
    generator: str | None = Field(None, max_length=500)
    template: str | None = Field(None, max_length=500)


def read(source: Source) -> Iterator[Context]:
    for place, record in _by_id(source) if source.suffix == "json" else _by_line(source):
        with at_row(place):
            context = _parsed(json.loads(record) if isinstance(record, str) else record)
        yield context


def _by_id(source: Source) -> Iterator[tuple[str, Any]]:
    by_id = source.json()
    if not isinstance(by_id, dict):
        raise RowError('line 1: a .json file of contexts is one object, such as {"p1": "Text."}.')
    for post_id, text in by_id.items():
        yield f"post {post_id!r}", {"id": post_id, "context": text}


def _by_line(source: Source) -> Iterator[tuple[str, Any]]:
    return ((f"row {n}", line) for n, line in enumerate(source.lines(), 1) if line.strip())


def _parsed(record: Any) -> Context:
    if not isinstance(record, dict):
        raise ValueError('a context must be an object such as {"id": "p1", "context": "Text."}')
    if not all(is_storable(value) for value in record.values() if isinstance(value, str)):
        raise ValueError("it holds a NUL character, or half of a cut emoji")
    parsed = _ContextRecord.model_validate({k.strip().lower(): v for k, v in record.items()})
    if bool(parsed.generator) != bool(parsed.template):
        raise ValueError("give both its generator and its template, or neither")
    source = ContextSource(
        parsed.generator or IMPORTED.generator, parsed.template or IMPORTED.template
    )
    return Context(parsed.id.strip(), source, parsed.context.strip())


def write(contexts: Iterable[Context], file: TextIO) -> None:
    records = ({"id": x.post_id, "context": x.text} | x.source._asdict() for x in contexts)
    jsonl.write_records(records, file)
