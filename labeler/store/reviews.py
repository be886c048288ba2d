"""Requests for a second look at a labelled post."""

from collections.abc import Mapping
from typing import NamedTuple

from sqlalchemy import Connection, exists, select

from labeler.store.labels import REVIEW, Status, last_revision_id
from labeler.store.tables import label_revisions, reviews


class Review(NamedTuple):
    id: int
    post_id: str
    reason: str


def add_reviews(connection: Connection, reasons: Mapping[str, str]) -> None:
    """`reasons` are by post id."""
    after = last_revision_id(connection)
    if rows := [{"post_id": x, "reason": reasons[x], "after_revision_id": after} for x in reasons]:
        connection.execute(reviews.insert(), rows)


def open_reviews(connection: Connection) -> list[Review]:
    """Those that have had no answer, and whose post has had no other ruling since."""
    later = label_revisions.c
    is_imported = later.annotator.is_(None) & later.task.is_(None) & (later.status == Status.LABEL)
    is_answered = exists().where(
        later.post_id == reviews.c.post_id,
        later.id > reviews.c.after_revision_id,
        later.source.startswith(REVIEW) | is_imported,
    )
    query = select(reviews.c.id, reviews.c.post_id, reviews.c.reason).where(~is_answered)
    return [Review(*row) for row in connection.execute(query.order_by(reviews.c.id))]
