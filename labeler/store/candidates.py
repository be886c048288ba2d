"""The unlabelled posts as the queue sees them, and how past expectations turned out."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import groupby
from operator import itemgetter

from sqlalchemy import Connection, case, func, select

from labeler.core.outlook import Answer, Candidate
from labeler.core.posts import PICTURE_MARK, Aspect, Role
from labeler.store.database import CHUNK, chunks
from labeler.store.predictions import IS_OPEN, of_post, random_order
from labeler.store.revisions import aspects_from_json
from labeler.store.roles import IS_TRAINABLE
from labeler.store.tables import (
    current_labels,
    label_revisions,
    models,
    posts,
    predictions,
    studio_tasks,
)

_LATEST_ANSWERS = 500
_QUEUED_AS = case((IS_TRAINABLE, Role.TRAIN), (posts.c.role == Role.DEV, Role.DEV), else_=Role.TEST)


def candidates(
    connection: Connection, version: int | None, seed: int, limit: int | None = None
) -> Iterator[Candidate]:
    """Stream the posts that nobody has annotated, in random order. Of twins only the first comes.

    A train post that is held out comes as a test post: its label can neither teach nor measure.
    """
    is_skipped = select(studio_tasks.c.post_id).where(studio_tasks.c.skips > 0)
    skipped = set(connection.scalars(is_skipped))
    query = (
        select(posts.c.id, _QUEUED_AS, posts.c.text_key, posts.c.image, posts.c.content_key)
        .add_columns(posts.c.spans, predictions.c.delta, predictions.c.outlook)
        .outerjoin_from(posts, predictions, of_post(version))
        .where(IS_OPEN)
        .order_by(*random_order(seed))
        .limit(limit)
        .execution_options(yield_per=CHUNK)
    )
    roles = {str(role): role for role in Role}
    for key, rows in groupby(connection.execute(query), itemgetter(2)):
        asked = set()
        for post_id, role, _, image, content, spans, delta, outlook in rows:
            if (question := (content, str(spans))) not in asked:
                asked.add(question)
                repeat_key = _repeat_key(key, image)
                yield Candidate(
                    post_id, roles[role], repeat_key, delta, outlook, post_id in skipped
                )


def _repeat_key(text_key: str, image: str | None) -> str:
    """What retweets share. One text under two pictures is no retweet."""
    return f"{text_key}{hash(image)}" if image else text_key


def count_open(connection: Connection) -> int:
    return connection.scalar(select(func.count()).select_from(posts).where(IS_OPEN)) or 0


def answers(connection: Connection) -> list[Answer]:
    """Train labels, oldest first, each beside a prediction by a model that had not seen it."""
    query = (
        select(predictions.c.outlook, current_labels.c.aspects)
        .select_from(current_labels.join(posts).join(predictions).join(models))
        .where(posts.c.role == Role.TRAIN, current_labels.c.combination.is_not(None))
        .where(~current_labels.c.is_copy, models.c.last_revision_id < current_labels.c.revision_id)
        .order_by(current_labels.c.revision_id.desc(), models.c.version.desc())
        .limit(_LATEST_ANSWERS)
    )
    rows = connection.execute(query).all()
    return [Answer(outlook, aspects_from_json(label)) for outlook, label in reversed(rows)]


def labels_of(
    connection: Connection, post_ids: Iterable[str]
) -> Iterator[tuple[str, tuple[Aspect, ...]]]:
    """Of labelled posts, in their order."""
    query = select(current_labels.c.post_id, current_labels.c.aspects)
    for chunk in chunks(post_ids):
        rows = connection.execute(query.where(current_labels.c.post_id.in_(chunk)))
        found = dict(rows.all())
        yield from ((post_id, aspects_from_json(found[post_id])) for post_id in chunk)


def annotated_keys(connection: Connection) -> set[str]:
    rows = connection.execute(select(posts.c.text_key, posts.c.image).join(current_labels))
    return {_repeat_key(*row) for row in rows}


def texts(connection: Connection, post_ids: Iterable[str]) -> Iterator[str]:
    """For telling repeats: each with its picture's name at the end, in the order of `post_ids`."""
    for chunk in chunks(post_ids):
        query = select(posts.c.id, posts.c.text, posts.c.image).where(posts.c.id.in_(chunk))
        found = {
            post_id: f"{text}{PICTURE_MARK}{image}" if image else text
            for post_id, text, image in connection.execute(query)
        }
        yield from map(found.__getitem__, chunk)


def count_annotators(connection: Connection, since: datetime) -> int:
    """Those whose labels came from Label Studio since then."""
    latest = select(label_revisions).order_by(label_revisions.c.id.desc()).limit(CHUNK).subquery()
    query = select(func.count(latest.c.annotator.distinct()))
    return connection.scalar(query.where(latest.c.created_at >= since, latest.c.task != "")) or 0
