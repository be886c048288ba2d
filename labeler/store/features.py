"""What models made of pictures and texts, cached by the content's hash and the model's name."""

from collections.abc import Iterable, Mapping
from typing import Any

from sqlalchemy import Connection, Table, func, select, tuple_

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


def unused_since(
    connection: Connection, model: str, digests: Iterable[str], time: int
) -> list[str]:
    """Those of these readings whose last recorded use was before `time`."""
    column = features.c
    query = select(column.digest).where(column.encoder == model, column.used_at < time)
    found = (connection.scalars(query.where(column.digest.in_(x))) for x in chunks(digests))
    return [key for keys in found for key in keys]


def note_use(connection: Connection, model: str, digests: Iterable[str], time: int) -> None:
    """Only features that have such a time are ever pruned."""
    update = features.update().where(features.c.encoder == model).values(used_at=time)
    for chunk in chunks(digests):
        connection.execute(update.where(features.c.digest.in_(chunk)))


def prune(connection: Connection, most_bytes: int, spare_from: int) -> None:
    """Drop the readings that were used longest ago, but none that was used since `spare_from`."""
    column, size = features.c, func.length(features.c.features)
    total = connection.scalar(select(func.sum(size)).where(column.used_at >= 0)) or 0
    if (excess := total - most_bytes) <= 0:
        return
    query = select(column.digest, column.encoder, size).where(column.used_at < spare_from)
    dropped = []
    with connection.execute(query.order_by(column.used_at)) as oldest:
        for key, model, length in oldest:
            dropped.append((key, model))
            if (excess := excess - length) <= 0:
                break
    for chunk in chunks(dropped):
        # The digests alone are named too, since SQLite uses no index for a list of pairs.
        near = column.digest.in_([key for key, _ in chunk])
        exact = tuple_(column.digest, column.encoder).in_(chunk)
        connection.execute(features.delete().where(near, exact))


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
