"""Label revisions: the one thing that cannot be recomputed, so rows are only ever added."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from enum import StrEnum
from typing import Any

from sqlalchemy import Column, ColumnElement, Connection, func, select

from labeler.core.posts import Aspect
from labeler.core.scheme import Sentiment, combination
from labeler.core.settling import Vote, settle
from labeler.store.database import chunks, upsert
from labeler.store.tables import current_labels, label_revisions

UNREAD = "unread"
"""How the source starts of a file's label that could not be used. It is only history."""
REVIEW = "review"
"""How the source starts of the answer to a review."""


class Status(StrEnum):
    LABEL = "label"
    UNUSABLE = "unusable"
    """The annotator said that the post cannot be labelled."""
    INVALID = "flagged"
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
    problem: str | None = None
    """Why an invalid one is no label."""
    is_starred: bool = False
    """Label Studio's ground truth, which is a ruling."""

    @property
    def is_review(self) -> bool:
        return self.source.startswith(REVIEW)

    @property
    def vote(self) -> Vote:
        return Vote(self.aspects, None if self.is_review else self.annotator)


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
    """Without a usable label, the newest other verdict of an annotator holds the post back."""
    standing = defaultdict(list)
    for row in _latest_rows(connection, label_revisions.c.post_id.in_(post_ids)):
        if row.status != Status.WITHDRAWN and not row.source.startswith(UNREAD):
            standing[row.post_id].append(row)
    winners = []
    for post_id, rows in standing.items():
        winner, name = _in_force(rows)
        winners.append({"post_id": post_id, "revision_id": winner.id, "combination": name})
    upsert(connection, current_labels, winners)
    unlabelled = [post_id for post_id in post_ids if post_id not in standing]
    connection.execute(current_labels.delete().where(current_labels.c.post_id.in_(unlabelled)))


def _in_force(rows: Sequence[Any]) -> tuple[Any, str | None]:
    """The revision, and its combination if it is a settled label."""
    if rows[-1].status == Status.UNUSABLE and rows[-1].source.startswith(REVIEW):
        return rows[-1], None
    labelled = [row for row in rows if row.status == Status.LABEL]
    index = 0 if len(labelled) == 1 else settle([_revision(row).vote for row in labelled])
    if index is None:
        return (labelled or rows)[-1], None
    return labelled[index], combination(sentiment for _, _, sentiment in labelled[index].aspects)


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
    aspects = aspects_from_json(row.aspects)
    return replace(
        stored, status=Status(row.status), aspects=aspects, is_starred=bool(row.is_starred)
    )


def annotated_post_ids(connection: Connection) -> list[str]:
    """Posts that someone labelled by name, which leaves out most imported labels."""
    post_id = label_revisions.c.post_id
    query = select(post_id).where(label_revisions.c.annotator.is_not(None)).distinct()
    return list(connection.scalars(query.order_by(post_id)))


def standing_labels(connection: Connection, post_ids: Iterable[str]) -> dict[str, list[Revision]]:
    """By post, oldest first: what each source now says, if that is a usable label."""
    by_post = defaultdict(list)
    for revision in revisions_of_posts(connection, post_ids):
        if revision.status is Status.LABEL:
            by_post[revision.post_id].append(revision)
    return dict(by_post)


def origins(connection: Connection, post_ids: Iterable[str]) -> Iterator[str]:
    """Where each of their labels in force came from: `import`, `studio` or `review`."""
    query = select(label_revisions.c.source).join_from(current_labels, label_revisions)
    for chunk in chunks(post_ids):
        for source in connection.scalars(query.where(current_labels.c.post_id.in_(chunk))):
            yield source.partition(":")[0]


def set_aside_ids(connection: Connection, status: Status) -> list[str]:
    query = select(current_labels.c.post_id).join_from(current_labels, label_revisions)
    query = query.where(current_labels.c.combination.is_(None), label_revisions.c.status == status)
    return list(connection.scalars(query.order_by(label_revisions.c.id)))


def last_revision_id(connection: Connection) -> int:
    return connection.scalar(select(func.max(label_revisions.c.id))) or 0


def count_by_combination(connection: Connection) -> dict[str, int]:
    name = current_labels.c.combination
    query = select(name, func.count()).where(name.is_not(None)).group_by(name).order_by(name)
    return dict(connection.execute(query).all())


def count_set_aside(connection: Connection) -> dict[Status, int]:
    """Posts that were annotated but have no usable label. Under LABEL are the disputed ones."""
    query = (
        select(label_revisions.c.status, func.count())
        .join_from(current_labels, label_revisions)
        .where(current_labels.c.combination.is_(None))
        .group_by(label_revisions.c.status)
    )
    return {Status(status): count for status, count in connection.execute(query)}
