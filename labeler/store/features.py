"""What models made of pictures and texts, cached by the content's hash and the model's name."""

from collections.abc import Iterable, Mapping
from typing import Any

from sqlalchemy import Connection, Table, select

from labeler.core.posts import digest
from labeler.store.database import chunks, upsert
from labeler.store.tables import captions, features


def cached(
    connection: Connection, table: Table, model: str | None, digests: Iterable[str]
) -> dict[str, Any]:
    """`table` is `features` or `captions`. With no `model`, any model's will do."""
    content, made_by, value = table.c[:3]
    query = select(content, value).order_by(made_by)
    query = query if model is None else query.where(made_by == model)
    found = (connection.execute(query.where(content.in_(chunk))) for chunk in chunks(digests))
    return {key: value for rows in found for key, value in rows}


def cache(connection: Connection, table: Table, model: str, by_digest: Mapping[str, Any]) -> None:
    names = table.c.keys()[:3]
    rows = ((key, model, value) for key, value in by_digest.items())
    upsert(connection, table, [dict(zip(names, row, strict=True)) for row in rows])


def has_captions(connection: Connection) -> bool:
    return connection.execute(captions.select().limit(1)).first() is not None


def forget_features(connection: Connection, text: str, picture_digest: str | None) -> None:
    """Erase all that was made of this text and of this picture."""
    # A range, which can use the index: the keys of a text are its digest, and more hex digits.
    start = digest(text)
    connection.execute(features.delete().where(features.c.digest.between(start, start + "g")))
    if picture_digest:
        for table in (features, captions):
            connection.execute(table.delete().where(table.c.digest == picture_digest))
