"""The tasks for which the stored labels were made. They mean something else in another."""

from collections.abc import Iterator
from dataclasses import replace

from sqlalchemy import Connection, exists, select

from labeler.core.errors import LabelerError
from labeler.core.scheme import ONLY_SPANS
from labeler.core.tasks import Task, TaskKind
from labeler.store import posts
from labeler.store.revisions import Status
from labeler.store.tables import current_labels, label_revisions, task_changes

_SAMPLE = 50
_WHOLE_POSTS_BY_CHANCE = 4


def check_task(connection: Connection, task: Task) -> None:
    """Raises LabelerError if the labels would not mean in this task what they meant in theirs."""
    for kind in _kinds_with_labels(connection) - {task.kind}:
        old = replace(task, kind=kind) if kind else None
        if cause := (old and _changed_meaning(old, task)) or _misfit(connection, task, old):
            back = f"Set task back to {old}" if old else "Change the setting task back"
            raise LabelerError(
                f"The project's labels do not fit the task {task}: {cause}. {back}, "
                f"and make a new project for {task}."
            )


def _kinds_with_labels(connection: Connection) -> set[TaskKind | None]:
    """None stands for the labels of 0.3.0 and before, whose task was not recorded."""
    rows = connection.execute(select(task_changes).order_by(task_changes.c.id)).all()
    starts = [0, *(row.after_revision_id for row in rows)]
    tasks = [None, *(TaskKind(row.task) for row in rows)]
    number, is_label = label_revisions.c.id, label_revisions.c.status == Status.LABEL
    return {
        task
        for task, start, end in zip(tasks, starts, [*starts[1:], 2**31 - 1], strict=True)
        if connection.scalar(select(exists().where(is_label, number > start, number <= end)))
    }


def _changed_meaning(old: Task, new: Task) -> str | None:
    if old.has_spans != new.has_spans:
        return "they are about aspects" if old.has_spans else "they are about whole posts"
    if old.spans_are_given and new.finds_spans:
        return "they judge only the aspects that came with each post, which may not be all"
    return None


def _misfit(connection: Connection, task: Task, old: Task | None) -> str | None:
    """Judged by a sample, so that opening a project stays quick."""
    sample = [*posts.posts_by_id(connection, _some_labelled_ids(connection)).values()]
    for post in sample:
        try:
            task.check_label(replace(post, spans=()), post.aspects or ())
        except ValueError as error:
            return f"in post {post.id}, {error}"
    if old is None and task.has_spans and len(sample) > _WHOLE_POSTS_BY_CHANCE:
        is_whole = all(post.sentiment and " " in post.text.strip() for post in sample)
        return "they are about whole posts" if is_whole else None
    return None


def _some_labelled_ids(connection: Connection) -> Iterator[str]:
    name = current_labels.c.combination
    query = select(current_labels.c.post_id).limit(_SAMPLE)
    yield from connection.scalars(query.where(name.is_not(None))).all()
    yield from connection.scalars(query.where(name == ONLY_SPANS)).all()
