"""Requests for a second look at a labelled post."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import Connection, exists, func, select

from labeler.store.labels import Status, last_revision_id
from labeler.store.tables import few_shot_sets, label_revisions, reviews

NO_CAUSE = "its marks overlap, or do not fit the post"
"""For an invalid annotation from 0.3.0 or earlier, which kept no cause."""


class Review(NamedTuple):
    id: int
    post_id: str
    reason: str


class InvalidAnswer(NamedTuple):
    post_id: str
    annotator: str
    task_id: int
    result: Any
    """As Label Studio has it."""
    problem: str


def add_reviews(connection: Connection, reasons: Mapping[str, str]) -> None:
    """`reasons` are by post id."""
    after = last_revision_id(connection)
    if rows := [{"post_id": x, "reason": reasons[x], "after_revision_id": after} for x in reasons]:
        connection.execute(reviews.insert(), rows)


def open_reviews(connection: Connection) -> list[Review]:
    """Those whose post has had no ruling since. A valid answer to a review is one."""
    later = label_revisions.c
    is_answered = exists().where(
        later.post_id == reviews.c.post_id,
        later.id > reviews.c.after_revision_id,
        later.round.is_not(None),
    )
    query = select(reviews.c.id, reviews.c.post_id, reviews.c.reason).where(~is_answered)
    return [Review(*row) for row in connection.execute(query.order_by(reviews.c.id))]


def uncorrected(connection: Connection, link_id: int, since: datetime) -> list[InvalidAnswer]:
    """Invalid annotations that are still their annotator's last word, with no ruling since."""
    invalid, later = label_revisions.c, label_revisions.alias().c
    is_replaced = exists().where(
        later.post_id == invalid.post_id,
        later.id > invalid.id,
        (later.annotator == invalid.annotator)
        | (later.source == invalid.source)
        | later.round.is_not(None),
    )
    query = (
        select(invalid.post_id, invalid.annotator, invalid.task, invalid.submitted, invalid.problem)
        .where(invalid.status == Status.INVALID, invalid.task.startswith(f"{link_id}:"))
        .where(invalid.annotator.is_not(None), invalid.labelled_at >= since, ~is_replaced)
        .order_by(invalid.id)
    )
    return [
        InvalidAnswer(post_id, annotator, int(task.rpartition(":")[2]), result, problem or NO_CAUSE)
        for post_id, annotator, task, result, problem in connection.execute(query)
    ]


def last_request(connection: Connection) -> tuple[int | None, ...]:
    """It changes when a quota is drawn or a review is asked for, which the loop must act on."""
    return tuple(connection.scalar(select(func.max(x.c.id))) for x in (few_shot_sets, reviews))
