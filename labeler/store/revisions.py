"""Label revisions: the one thing that cannot be recomputed, so rows are only ever added."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from enum import StrEnum
from typing import Any, NamedTuple

from sqlalchemy import Connection, func, select

from labeler.core.posts import Aspect, in_reading_order, renamed
from labeler.core.scheme import Scheme, as_label
from labeler.core.settling import FIRST_ROUND, REVIEW, Vote
from labeler.store.database import chunks, task_of
from labeler.store.tables import label_revisions, task_changes, undone_labels

UNREAD = "unread"
"""How the source starts of a file's label that could not be used. It is only history."""
STAR = "star"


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


class StoredRevision(NamedTuple):
    id: int
    revision: Revision
    round: str | None
    import_id: int | None
    created_at: datetime

    @property
    def vote(self) -> Vote:
        said = self.revision
        aspects = said.aspects if said.status is Status.LABEL else None
        return Vote(aspects, said.annotator, self.round, said.post_id, self.import_id)


def aspects_from_json(rows: Iterable[Sequence[Any]]) -> tuple[Aspect, ...]:
    return tuple(Aspect(start, end, x and as_label(x), *rest) for start, end, x, *rest in rows)


def aspects_as_json(aspects: Iterable[Aspect]) -> list[tuple[object, ...]]:
    """[start, end, label], and then the category if it has one."""
    return [(x.start, x.end, x.sentiment, *filter(None, [x.category])) for x in aspects]


def last_revision_id(connection: Connection) -> int:
    """Models record the ids of their labels, so an id is not used again after an undo."""
    tables = label_revisions, undone_labels
    return max(connection.scalar(select(func.max(each.c.id))) or 0 for each in tables)


def append(
    connection: Connection,
    revisions: Sequence[Revision],
    import_id: int | None = None,
    *,
    with_their_rows: bool = False,
) -> None:
    """The caller must then settle their posts."""
    if not revisions:
        return
    last = last_revision_id(connection)
    _record_task(connection, last)
    shared = {"import_id": import_id, "created_at": datetime.now(UTC)}
    rows = [
        {name: getattr(each, name) for name in Revision.__slots__}
        | shared
        | {
            "id": number,
            "aspects": aspects_as_json(each.aspects),
            "round": _round(each, import_id, with_their_rows),
        }
        for number, each in enumerate(revisions, last + 1)
    ]
    connection.execute(label_revisions.insert(), rows)


def _record_task(connection: Connection, last_id: int) -> None:
    task = task_of(connection).kind
    newest = select(task_changes.c.task).order_by(task_changes.c.id.desc()).limit(1)
    if task != connection.scalar(newest):
        connection.execute(task_changes.insert().values(task=task, after_revision_id=last_id))


def _round(revision: Revision, import_id: int | None, with_its_row: bool) -> str | None:
    """None unless it is a ruling."""
    if revision.status not in (Status.LABEL, Status.UNUSABLE):
        return None
    if revision.is_starred:
        return f"{STAR}:{import_id or revision.source}"
    if revision.is_review:
        return f"{REVIEW}:{revision.task or revision.source}"
    if revision.annotator is None:
        return FIRST_ROUND if with_its_row else f"import:{import_id or revision.source}"
    return None


def history(
    connection: Connection, values: Iterable[str], by: str = "post_id"
) -> dict[str, list[StoredRevision]]:
    """Every revision of these posts, or Label Studio tasks, oldest first."""
    names = (*Revision.__slots__, "id", "round", "import_id", "created_at", by)
    query = select(*(label_revisions.c[x] for x in names)).order_by(label_revisions.c.id)
    found, scheme = defaultdict(list), task_of(connection).scheme
    for chunk in chunks(values):
        for row in connection.execute(query.where(label_revisions.c[by].in_(chunk))).all():
            post_id, source, status, aspects, *said, is_starred, number = row[:-4]
            said.append(bool(is_starred))
            revision = Revision(post_id, source, Status(status), aspects_from_json(aspects), *said)
            revision = _in_todays_names(revision, scheme) if scheme.renamed else revision
            found[row[-1]].append(StoredRevision(number, revision, *row[-4:-1]))
    return found


def _in_todays_names(revision: Revision, scheme: Scheme) -> Revision:
    """Merging two categories can leave a span with two labels for one. A person must choose."""
    try:
        return replace(revision, aspects=in_reading_order(renamed(revision.aspects, scheme)))
    except ValueError as error:
        return replace(revision, status=Status.INVALID, aspects=(), problem=str(error))


def latest(stored: Iterable[StoredRevision]) -> list[StoredRevision]:
    """What each source said last, oldest first."""
    by_source = {(x.revision.post_id, x.revision.source): x for x in stored}
    return sorted(by_source.values(), key=lambda each: each.id)


def standing(stored: Iterable[StoredRevision]) -> list[StoredRevision]:
    """Each source's label or "Unusable", in the order that the settling rule takes them.

    An edit that is invalid leaves the label before it. A ruling that is edited keeps its place, so
    that it cannot overturn a later ruling.
    """
    said: dict[tuple[str, str], StoredRevision] = {}
    for each in stored:
        revision = each.revision
        key = revision.post_id, revision.source
        old = said.get(key)
        if revision.status is Status.INVALID:
            # The same result, read again under other label names, is no edit.
            if old and revision.submitted == old.revision.submitted:
                del said[key]
            continue
        if old and not (each.round and each.round == old.round):
            del said[key]
        if revision.status is not Status.WITHDRAWN:
            said[key] = each
    return [*said.values()]
