"""Image features, cached by the picture's content and the encoder."""

from collections.abc import Iterable, Mapping

from sqlalchemy import Connection, select

from labeler.store.database import chunks, upsert
from labeler.store.tables import image_features


def cached_features(
    connection: Connection, encoder: str, digests: Iterable[str]
) -> dict[str, bytes]:
    query = select(image_features).where(image_features.c.encoder == encoder)
    return {
        row.digest: row.features
        for chunk in chunks(digests)
        for row in connection.execute(query.where(image_features.c.digest.in_(chunk)))
    }


def cache_features(connection: Connection, encoder: str, by_digest: Mapping[str, bytes]) -> None:
    rows = [
        {"digest": digest, "encoder": encoder, "features": features}
        for digest, features in by_digest.items()
    ]
    upsert(connection, image_features, rows)
