"""What models made of pictures and texts, cached by the content's hash and the model's name."""

from collections.abc import Iterable, Mapping
from typing import Any

from sqlalchemy import Connection, Table, select

from labeler.store.database import chunks, upsert


def cached(
    connection: Connection, table: Table, model: str, digests: Iterable[str]
) -> dict[str, Any]:
    """`table` is `features` or `captions`."""
    digest, made_by, value = table.c
    query = select(digest, value).where(made_by == model)
    found = (connection.execute(query.where(digest.in_(chunk))) for chunk in chunks(digests))
    return {key: value for rows in found for key, value in rows}


def cache(connection: Connection, table: Table, model: str, by_digest: Mapping[str, Any]) -> None:
    rows = ((key, model, value) for key, value in by_digest.items())
    upsert(connection, table, [dict(zip(table.c.keys(), row, strict=True)) for row in rows])
