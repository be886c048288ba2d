"""What models made of pictures and texts, cached by content and model."""

from collections.abc import Iterable, Mapping

from sqlalchemy import Connection, select

from labeler.store.database import chunks, upsert
from labeler.store.tables import captions, features


def cached_features(
    connection: Connection, encoder: str, digests: Iterable[str]
) -> dict[str, bytes]:
    query = select(features).where(features.c.encoder == encoder)
    return {
        row.digest: row.features
        for chunk in chunks(digests)
        for row in connection.execute(query.where(features.c.digest.in_(chunk)))
    }


def cache_features(connection: Connection, encoder: str, by_digest: Mapping[str, bytes]) -> None:
    rows = [{"digest": key, "encoder": encoder, "features": x} for key, x in by_digest.items()]
    upsert(connection, features, rows)


def cached_captions(
    connection: Connection, captioner: str, digests: Iterable[str]
) -> dict[str, str]:
    query = select(captions).where(captions.c.captioner == captioner)
    return {
        row.digest: row.text
        for chunk in chunks(digests)
        for row in connection.execute(query.where(captions.c.digest.in_(chunk)))
    }


def cache_captions(connection: Connection, captioner: str, by_digest: Mapping[str, str]) -> None:
    rows = [{"digest": key, "captioner": captioner, "text": x} for key, x in by_digest.items()]
    upsert(connection, captions, rows)
