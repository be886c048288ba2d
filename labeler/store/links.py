"""What we know of the connected Label Studio project: its tasks and the order it was given."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from sqlalchemy import Column, Connection, String, cast, func, select

from labeler.core.posts import Post, digest
from labeler.core.studio_results import POOL_CONTEXT_KEY, has_quote_from
from labeler.store.database import chunks, upsert
from labeler.store.tables import (
    current_labels,
    label_revisions,
    rankings,
    removed_posts,
    studio_links,
    studio_tasks,
)

_NOT_YET_DELETED = "its post was removed, and the next sync will delete it"
_TO_UNQUOTE = "(to be erased)"


@dataclass(frozen=True, slots=True)
class Link:
    id: int
    url: str
    project_id: int
    project_created_at: str
    private: bool
    label_names: Mapping[str, str]
    pulled_until: str | None

    @property
    def page(self) -> str:
        """The data page. A link straight into labelling would ignore our order."""
        return f"{self.url}/projects/{self.project_id}/data"

    def task_key(self, task_id: int) -> str:
        """How a label revision names its task."""
        return f"{self.id}:{task_id}"


@dataclass(frozen=True, slots=True)
class KnownTask:
    task_id: int
    post_id: str | None
    annotations: int = 0
    skips: int = 0
    review_id: int | None = None
    overlap: int | None = None
    notes: Mapping[str, str] | None = None
    """Our keys in its data, as annotators read them."""
    is_skipped: bool | None = None
    problem: str | None = None
    """Why it is no post."""
    adopted: bool | None = None
    """The team made it, and not labeler."""
    removed_text: str | None = None
    """While it is still to be deleted in Label Studio: one of `deletion_marks`."""


@dataclass(frozen=True, slots=True)
class Ranking:
    name: str
    model_version: int | None
    post_ids: Sequence[str]
    shown: Mapping[str, Any] | None = None


def active_link(connection: Connection) -> Link | None:
    query = select(*(studio_links.c[name] for name in Link.__slots__)).where(studio_links.c.active)
    row = connection.execute(query).first()
    return None if row is None else Link(*row)


def activate_link(
    connection: Connection, project_id: int, project_created_at: str, **columns: Any
) -> Link:
    """Connect to a project. One that was connected before keeps its tasks, at any address."""
    identity = {"project_id": project_id, "project_created_at": project_created_at}
    connection.execute(studio_links.update().values(active=False))
    update = studio_links.update().filter_by(**identity).values(active=True, **columns)
    if not connection.execute(update).rowcount:
        values = {"active": True, "label_names": {}} | identity | columns
        connection.execute(studio_links.insert().values(values))
    link = active_link(connection)
    assert link is not None
    return link


def update_link(connection: Connection, link: Link, **columns: Any) -> None:
    connection.execute(studio_links.update().filter_by(id=link.id).values(columns))


def held_deletions(connection: Connection) -> int:
    return (
        connection.scalar(select(studio_links.c.held_deletions).where(studio_links.c.active)) or 0
    )


def save_tasks(connection: Connection, link: Link, tasks: Iterable[KnownTask]) -> None:
    upsert(connection, studio_tasks, [asdict(task) | {"link_id": link.id} for task in tasks])


def _tasks(
    connection: Connection, link: Link, column: Column[Any], values: Iterable[object]
) -> list[KnownTask]:
    query = (
        select(*(studio_tasks.c[name] for name in KnownTask.__slots__))
        .filter_by(link_id=link.id)
        .order_by(studio_tasks.c.task_id.desc())
    )
    return [
        KnownTask(*row)
        for chunk in chunks(values)
        for row in connection.execute(query.where(column.in_(chunk)))
    ]


def tasks_by_id(connection: Connection, link: Link, ids: Iterable[int]) -> dict[int, KnownTask]:
    return {task.task_id: task for task in _tasks(connection, link, studio_tasks.c.task_id, ids)}


def tasks_of_posts(connection: Connection, link: Link, ids: Iterable[str]) -> list[KnownTask]:
    """Every task that holds one of these posts."""
    return _tasks(connection, link, studio_tasks.c.post_id, ids)


def tasks_by_post(connection: Connection, link: Link, ids: Iterable[str]) -> dict[str, KnownTask]:
    """Each post's task, or its oldest if the project holds the post twice. Reviews are apart."""
    tasks = tasks_of_posts(connection, link, ids)
    return {task.post_id: task for task in tasks if task.post_id and task.review_id is None}


def labelled_once(connection: Connection, link: Link) -> list[str]:
    """Posts with a label whose task has exactly one annotation, newest first."""
    query = (
        select(studio_tasks.c.post_id)
        .join(current_labels, current_labels.c.post_id == studio_tasks.c.post_id)
        .where(studio_tasks.c.link_id == link.id, current_labels.c.combination.is_not(None))
        .group_by(studio_tasks.c.post_id)
        .having(func.sum(studio_tasks.c.annotations) == 1, func.count() == 1)
        .having(func.max(studio_tasks.c.review_id).is_(None))
        .order_by(func.max(current_labels.c.revision_id).desc())
    )
    return list(connection.scalars(query))


def annotated_task_keys(connection: Connection, link: Link) -> list[str]:
    """Also of tasks that have been deleted."""
    key = label_revisions.c.task
    query = select(key).where(key.startswith(f"{link.id}:")).group_by(key)
    return list(connection.scalars(query.order_by(func.min(label_revisions.c.id))))


def set_aside_tasks(connection: Connection) -> list[tuple[int, str]]:
    """The connected project's tasks that are no post, each with the cause."""
    query = select(studio_tasks.c.task_id, studio_tasks.c.problem).join(studio_links)
    query = query.where(studio_links.c.active, studio_tasks.c.problem.is_not(None))
    return [(x, y) for x, y in connection.execute(query.order_by(studio_tasks.c.task_id))]


def keep_only_tasks(connection: Connection, link: Link, task_ids: set[int]) -> None:
    """Forget tasks that Label Studio no longer has. Their posts and labels stay."""
    known = connection.scalars(select(studio_tasks.c.task_id).filter_by(link_id=link.id))
    forget_tasks(connection, link, set(known) - task_ids)


def forget_tasks(connection: Connection, link: Link, task_ids: Iterable[int]) -> None:
    delete = studio_tasks.delete().filter_by(link_id=link.id)
    for chunk in chunks(task_ids):
        connection.execute(delete.where(studio_tasks.c.task_id.in_(chunk)))


def release_tasks(connection: Connection, posts: Iterable[Post], *, for_good: bool) -> None:
    """Untie posts that are about to be deleted, and mark their tasks for `sync/removal.py`.

    Posts that go `for_good` are never pulled in again. Otherwise an import is being undone, and
    the tasks that the team made stay theirs: they are forgotten here, and so adopted again.
    """
    for chunk in chunks(posts):
        texts = {post.id: post.text for post in chunk}
        is_tied = studio_tasks.c.post_id.in_(texts)
        if for_good:
            keys = {_removal_key(x) for post in chunk for x in (post, replace(post, id=""))}
            connection.execute(removed_posts.delete().where(removed_posts.c.key.in_(keys)))
            connection.execute(removed_posts.insert(), [{"key": key} for key in keys])
            _mark_quoting(connection, [*texts.values()])
        else:
            connection.execute(studio_tasks.delete().where(is_tied, studio_tasks.c.adopted))
        untied = []
        for row in connection.execute(select(studio_tasks).where(is_tied)):
            removed, undone = deletion_marks(texts[row.post_id], row.annotations)
            mark = removed if for_good else undone
            task = KnownTask(row.task_id, None, problem=_NOT_YET_DELETED, removed_text=mark)
            untied.append(asdict(task) | {"link_id": row.link_id})
        upsert(connection, studio_tasks, untied)
    connection.execute(rankings.delete())


def _mark_quoting(connection: Connection, texts: Sequence[str]) -> None:
    """Other posts' tasks may quote these texts."""
    query = select(studio_tasks).where(
        cast(studio_tasks.c.notes, String).contains(POOL_CONTEXT_KEY)
    )
    marked = [
        {**row._mapping, "notes": row.notes | {POOL_CONTEXT_KEY: _TO_UNQUOTE}}
        for row in connection.execute(query)
        if any(has_quote_from(row.notes.get(POOL_CONTEXT_KEY, ""), text) for text in texts)
    ]
    upsert(connection, studio_tasks, marked)


def tasks_to_unquote(connection: Connection, link: Link) -> list[KnownTask]:
    """Those that still quote a removed post in Label Studio."""
    query = select(studio_tasks.c.task_id).filter_by(link_id=link.id)
    ids = connection.scalars(query.where(cast(studio_tasks.c.notes, String).contains(_TO_UNQUOTE)))
    found = tasks_by_id(connection, link, [*ids]).values()
    return [x for x in found if (x.notes or {}).get(POOL_CONTEXT_KEY) == _TO_UNQUOTE]


def deletion_marks(text: str | None, annotations: int) -> tuple[str, str]:
    """What a task must still be like to be deleted: after `remove`, and after an undo.

    Its id alone will not do, as Label Studio reuses ids. An undo also spares a task that has been
    annotated since we last read it.
    """
    return digest(text), digest(text, annotations)


def tasks_to_delete(connection: Connection, link: Link) -> dict[int, str]:
    """Each one's id and mark."""
    mark = studio_tasks.c.removed_text
    query = select(studio_tasks.c.task_id, mark).filter_by(link_id=link.id)
    return dict(connection.execute(query.where(mark.is_not(None))).all())


def were_removed(connection: Connection, posts: Sequence[Post]) -> list[bool]:
    keys = [*map(_removal_key, posts)]
    query = select(removed_posts.c.key)
    found = {
        key
        for chunk in chunks(keys)
        for key in connection.scalars(query.where(removed_posts.c.key.in_(chunk)))
    }
    return [key in found for key in keys]


def _removal_key(post: Post) -> str:
    """A post is known by its text and id or, with no id, by its text, picture and columns."""
    rest = post.id or json.dumps([post.image, post.extra or {}], sort_keys=True)
    return digest(rest, post.text)


def task_totals(connection: Connection, link: Link) -> tuple[int, int, int]:
    """How many tasks, annotations and skips we have seen."""
    query = select(
        func.count(), func.sum(studio_tasks.c.annotations), func.sum(studio_tasks.c.skips)
    ).where(studio_tasks.c.link_id == link.id)
    tasks, annotations, skips = connection.execute(query).one()
    return tasks, annotations or 0, skips or 0


def published_ranking(connection: Connection, link: Link) -> Ranking | None:
    row = connection.execute(select(rankings).filter_by(link_id=link.id)).first()
    return None if row is None else Ranking(row.name, row.model_version, row.post_ids, row.shown)


def forget_ranking(connection: Connection, link: Link) -> None:
    """So that the next turn publishes a new one."""
    connection.execute(rankings.delete().filter_by(link_id=link.id))


def save_ranking(connection: Connection, link: Link, ranking: Ranking) -> None:
    upsert(connection, rankings, [asdict(ranking) | {"link_id": link.id}])
