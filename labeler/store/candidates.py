"""The unlabelled posts as the queue sees them, and how past expectations turned out."""

from collections.abc import Iterable, Iterator
from datetime import datetime

from sqlalchemy import Connection, func, select

from labeler.core.outlook import Answer, Candidate, unpacked
from labeler.core.posts import Role
from labeler.store.database import CHUNK, chunks
from labeler.store.predictions import IS_OPEN, of_post, random_order
from labeler.store.tables import (
    current_labels,
    label_revisions,
    models,
    posts,
    predictions,
    studio_tasks,
)

_LATEST_ANSWERS = 500


def candidates(
    connection: Connection, version: int | None, seed: int, limit: int | None = None
) -> Iterator[Candidate]:
    """Stream every post that nobody has annotated, in random order."""
    is_skipped = select(studio_tasks.c.post_id).where(studio_tasks.c.skips > 0)
    skipped = set(connection.scalars(is_skipped))
    query = (
        select(
            posts.c.id, posts.c.role, posts.c.text_key, predictions.c.delta, predictions.c.outlook
        )
        .outerjoin_from(posts, predictions, of_post(version))
        .where(IS_OPEN)
        .order_by(*random_order(seed))
        .limit(limit)
        .execution_options(yield_per=CHUNK)
    )
    roles = {str(role): role for role in Role}
    for post_id, role, key, delta, packed in connection.execute(query):
        outlook = None if packed is None else unpacked(packed)
        yield Candidate(post_id, roles[role], key, delta, outlook, post_id in skipped)


def count_open(connection: Connection) -> int:
    return connection.scalar(select(func.count()).select_from(posts).where(IS_OPEN)) or 0


def answers(connection: Connection) -> list[Answer]:
    """Train labels, oldest first, each beside a prediction by a model that had not seen it."""
    query = (
        select(predictions.c.outlook, current_labels.c.combination)
        .select_from(current_labels.join(posts).join(predictions).join(models))
        .where(posts.c.role == Role.TRAIN, current_labels.c.combination.is_not(None))
        .where(models.c.last_revision_id < current_labels.c.revision_id)
        .order_by(current_labels.c.revision_id.desc(), models.c.version.desc())
        .limit(_LATEST_ANSWERS)
    )
    rows = connection.execute(query).all()
    return [Answer(unpacked(packed), name) for packed, name in reversed(rows)]


def annotated_keys(connection: Connection) -> set[str]:
    return set(connection.scalars(select(posts.c.text_key).join(current_labels)))


def texts(connection: Connection, post_ids: Iterable[str]) -> Iterator[str]:
    """In the order of `post_ids`."""
    for chunk in chunks(post_ids):
        query = select(posts.c.id, posts.c.text).where(posts.c.id.in_(chunk))
        yield from map(dict(connection.execute(query).all()).__getitem__, chunk)


def count_annotators(connection: Connection, since: datetime) -> int:
    """Those whose labels came from Label Studio since then."""
    latest = select(label_revisions).order_by(label_revisions.c.id.desc()).limit(CHUNK).subquery()
    query = select(func.count(latest.c.annotator.distinct()))
    return connection.scalar(query.where(latest.c.created_at >= since, latest.c.task != "")) or 0
