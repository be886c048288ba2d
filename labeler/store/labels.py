"""Label revisions: the one thing that cannot be recomputed, so rows are only ever added."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from enum import StrEnum
from typing import Any

from sqlalchemy import Column, ColumnElement, Connection, func, select

from labeler.posts import Aspect, Sentiment, combination
from labeler.store.database import chunks, upsert
from labeler.store.tables import current_labels, label_revisions


class Status(StrEnum):
    LABEL = "label"
    UNUSABLE = "unusable"
    """The annotator said that the post cannot be labelled."""
    FLAGGED = "flagged"
    """Its spans overlap, do not fit the text or have a label that we do not know."""
    WITHDRAWN = "withdrawn"
    """The annotation was deleted."""


@dataclass(frozen=True, slots=True)
class Revision:
    post_id: str
    source: str
    """Who says so: one imported label, or one Label Studio annotation through all its edits."""
    status: Status
    aspects: tuple[Aspect, ...] = ()
    task: str | None = None
    annotator: str | None = None
    labelled_at: datetime | None = None
    seconds_spent: float | None = None
    submitted: Any = None
    shown: Any = None


def aspects_from_json(rows: Iterable[Sequence[Any]]) -> tuple[Aspect, ...]:
    return tuple(Aspect(start, end, name and Sentiment(name)) for start, end, name in rows)


def add_revisions(connection: Connection, revisions: Sequence[Revision]) -> None:
    """Append revisions, and work out again which is in force for each of their posts."""
    if not revisions:
        return
    rows = [
        {name: getattr(revision, name) for name in Revision.__slots__}
        | {"aspects": [(each.start, each.end, each.sentiment) for each in revision.aspects]}
        for revision in revisions
    ]
    connection.execute(label_revisions.insert(), rows)
    for post_ids in chunks({revision.post_id for revision in revisions}):
        _settle(connection, post_ids)


def _settle(connection: Connection, post_ids: Collection[str]) -> None:
    """The newest usable label wins. Without one, the newest other verdict holds the post back."""
    standing = defaultdict(list)
    for row in _latest_rows(connection, label_revisions.c.post_id.in_(post_ids)):
        if row.status != Status.WITHDRAWN:
            standing[row.post_id].append(row)
    winners = []
    for post_id, rows in standing.items():
        winner = max(rows, key=lambda row: (row.status == Status.LABEL, row.id))
        name = combination(sentiment for _, _, sentiment in winner.aspects)
        usable = winner.status == Status.LABEL
        winners.append(
            {"post_id": post_id, "revision_id": winner.id, "combination": name if usable else None}
        )
    upsert(connection, current_labels, winners)
    unlabelled = [post_id for post_id in post_ids if post_id not in standing]
    connection.execute(current_labels.delete().where(current_labels.c.post_id.in_(unlabelled)))


def _latest_rows(connection: Connection, condition: ColumnElement[bool]) -> list[Any]:
    query = select(label_revisions).where(condition).order_by(label_revisions.c.id)
    latest = {(row.post_id, row.source): row for row in connection.execute(query)}
    return sorted(latest.values(), key=lambda row: row.id)


def revisions_of_posts(connection: Connection, post_ids: Iterable[str]) -> list[Revision]:
    """What each source now says about these posts."""
    return _latest(connection, label_revisions.c.post_id, post_ids)


def revisions_of_tasks(connection: Connection, tasks: Iterable[str]) -> list[Revision]:
    """What each annotation of these Label Studio tasks said when last seen, oldest first."""
    return _latest(connection, label_revisions.c.task, tasks)


def _latest(connection: Connection, column: Column[str], values: Iterable[str]) -> list[Revision]:
    return [
        _revision(row)
        for chunk in chunks(values)
        for row in _latest_rows(connection, column.in_(chunk))
    ]


def _revision(row: Any) -> Revision:
    stored = Revision(*(getattr(row, name) for name in Revision.__slots__))
    return replace(stored, status=Status(row.status), aspects=aspects_from_json(row.aspects))


def last_revision_id(connection: Connection) -> int:
    return connection.scalar(select(func.max(label_revisions.c.id))) or 0


def count_by_combination(connection: Connection) -> dict[str, int]:
    name = current_labels.c.combination
    query = select(name, func.count()).where(name.is_not(None)).group_by(name).order_by(name)
    return dict(connection.execute(query).all())


def count_set_aside(connection: Connection) -> dict[Status, int]:
    """Posts that were annotated but have no usable label."""
    query = (
        select(label_revisions.c.status, func.count())
        .join_from(current_labels, label_revisions)
        .where(current_labels.c.combination.is_(None))
        .group_by(label_revisions.c.status)
    )
    return {Status(status): count for status, count in connection.execute(query)}
