"""Bringing Label Studio's tasks and annotations into the store.

Webhooks get lost and do not cover every change, so this polling is the only way labels come in.
"""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path

from sqlalchemy import Connection

from labeler.core.posts import Post, is_storable
from labeler.core.progress import Progress, silent
from labeler.core.studio_results import CONTEXT_KEY, POST_ID_KEY, REASON_KEY, REVIEW_KEY
from labeler.pictures.decode import (
    embedded_name,
    inline_picture,
    is_inline,
    keep_picture,
    short_name,
)
from labeler.store import labels, links, posts
from labeler.store.database import chunks
from labeler.store.labels import REVIEW, Revision, Status
from labeler.store.links import KnownTask, Link
from labeler.store.merge import merge_posts
from labeler.studio.layout import Layout, context_digest
from labeler.studio.payloads import Annotation, StudioTask, annotated_aspects
from labeler.sync.connect import Remote
from labeler.workspace import Workspace

logger = logging.getLogger(__name__)

# Label Studio stamps a change a moment before it commits it.
_COMMIT_MARGIN = timedelta(seconds=5)
_CHUNK_TASKS = 250
MASS_DELETION = 20


def pull(
    workspace: Workspace,
    remote: Remote,
    *,
    everything: bool,
    accept_deletions: bool = False,
    progress: Progress = silent,
) -> int:
    """Read what changed, or every task. Return the number of new label revisions."""
    client, link = remote.client, remote.link
    until, totals = link.pulled_until, remote.project.totals
    revisions = 0
    # Deletions and bulk actions leave no time stamp, but they show in the totals. So does an
    # annotator who submits while we read, hence a second short pass before a full one.
    for attempt in range(3):
        newest = client.last_change(link.project_id)
        with workspace.database.read() as connection:
            in_step = newest == until and totals == links.task_totals(connection, link)
        if in_step and not everything:
            break
        since = None
        if until is not None and not everything and attempt < 2:
            since = datetime.fromisoformat(until) - _COMMIT_MARGIN
        revisions += _read_tasks(workspace, remote, since, accept_deletions, progress)
        if newest is not None:
            with workspace.database.write() as connection:
                links.update_link(connection, link, pulled_until=newest)
        if since is None:
            break
        until, totals = newest, client.project(link.project_id).totals
    return revisions


def _read_tasks(
    workspace: Workspace,
    remote: Remote,
    since: datetime | None,
    accept_deletions: bool,
    progress: Progress,
) -> int:
    revisions = 0
    seen: set[int] = set()
    withdrawn: list[Revision] = []
    for tasks in chunks(remote.client.tasks(remote.link.project_id, since), _CHUNK_TASKS):
        with workspace.database.write() as connection:
            added, gone = record_tasks(
                connection, remote.link, remote.layout, tasks, workspace.pictures_folder
            )
        revisions, withdrawn = revisions + added, withdrawn + gone
        seen.update(task.id for task in tasks)
        progress("Reading Label Studio", len(seen), None if since else remote.project.totals[0])
    if len(withdrawn) < MASS_DELETION:
        # A task that is deleted while it is being listed comes without its annotations.
        withdrawn = [
            x for x in withdrawn if remote.client.task(remote.link.project_id, _task_id(x))
        ]
    with workspace.database.write() as connection:
        revisions += follow_deletions(
            connection, remote.link, withdrawn, is_all=since is None, accept=accept_deletions
        )
    # A task deleted while we paged shifts the pages, and may hide another. Forgetting that one
    # would import it twice, so tasks are forgotten only after a listing that adds up.
    if since is None and len(seen) == remote.client.project(remote.link.project_id).totals[0]:
        with workspace.database.write() as connection:
            links.keep_only_tasks(connection, remote.link, seen)
    return revisions


def _task_id(revision: Revision) -> int:
    return int(str(revision.task).rpartition(":")[2])


def follow_deletions(
    connection: Connection, link: Link, withdrawn: Sequence[Revision], *, is_all: bool, accept: bool
) -> int:
    """Withdraw the labels, unless they are so many that it may have been a slip. Return how many.

    `is_all` says whether every task was read.
    """
    held = 0 if is_all else links.held_deletions(connection)
    if not accept and max(held, len(withdrawn)) >= MASS_DELETION:
        links.update_link(connection, link, held_deletions=max(held, len(withdrawn)))
        return 0
    labels.add_revisions(connection, withdrawn)
    links.update_link(connection, link, held_deletions=0)
    return len(withdrawn)


def record_tasks(
    connection: Connection, link: Link, layout: Layout, tasks: Sequence[StudioTask], pictures: Path
) -> tuple[int, list[Revision]]:
    """Store the tasks' posts, and a revision for each annotation that is new or edited.

    Return their number and, not yet stored, a revision for each annotation that is gone.
    """
    before = links.tasks_by_id(connection, link, (task.id for task in tasks))
    found = known_posts(connection, layout, tasks, before)
    new = {
        task.id: post
        for task in tasks
        if task.id not in found and (post := post_of_task(layout, task, pictures))
    }
    merged = merge_posts(connection, list(new.values()))
    found |= {task_id: stored for task_id, (stored, _) in zip(new, merged, strict=True)}

    # By task, since one whose text was edited is another post now, and its older annotations
    # belong to the first.
    by_key = {f"{link.id}:{task.id}": task for task in tasks if task.id in found}
    said: dict[str | None, dict[str, Revision]] = defaultdict(dict)
    for revision in labels.revisions_of_tasks(connection, by_key):
        said[revision.task][revision.source] = revision
    revisions = [
        revision
        for key, task in by_key.items()
        for revision in _changes(key, layout, task, found[task.id], said[key])
    ]
    standing = [each for each in revisions if each.status is not Status.WITHDRAWN]
    labels.add_revisions(connection, standing)
    links.save_tasks(connection, link, (_known(layout, task, found.get(task.id)) for task in tasks))
    return len(standing), [each for each in revisions if each.status is Status.WITHDRAWN]


def known_posts(
    connection: Connection, layout: Layout, tasks: Sequence[StudioTask], known: dict[int, KnownTask]
) -> dict[int, Post]:
    """The stored post of each task that names one, or was tied to one, and still has its text."""
    named = {
        # The tie comes last, and so wins. A restored backup may have reused the task's id.
        task.id: [
            str(task.data.get(POST_ID_KEY)),
            (task.id in known and known[task.id].post_id) or "",
        ]
        for task in tasks
    }
    usable = {name for names in named.values() for name in names if is_storable(name)}
    stored = posts.posts_by_id(connection, usable)
    return {
        task.id: post
        for task in tasks
        for name in named[task.id]
        if (post := stored.get(name)) and post.text == layout.text_of(task.data)
    }


def post_of_task(layout: Layout, task: StudioTask, pictures: Path | None = None) -> Post | None:
    """A picture inside the task is kept in `pictures`. A task never names a file on our disk."""
    text, image = layout.text_of(task.data), layout.image_of(task.data)
    if text is None:
        return None
    name, content = inline_picture(image) if image and is_inline(image) else (image, None)
    path = keep_picture(pictures, embedded_name(content), content) if content and pictures else None
    return Post("", text, name and short_name(name), path)


def _review_id(task: StudioTask) -> int | None:
    number = task.data.get(REVIEW_KEY)
    return number if type(number) is int and 0 < number < 2**31 else None


def _known(layout: Layout, task: StudioTask, post: Post | None) -> KnownTask:
    skips = sum(annotation.was_cancelled for annotation in task.annotations)
    reason = task.data.get(REASON_KEY)
    return KnownTask(
        task_id=task.id,
        post_id=post.id if post else None,
        reason=reason if isinstance(reason, str) else None,
        annotations=len(task.annotations) - skips,
        skips=skips,
        review_id=_review_id(task),
        overlap=task.overlap,
        notes=task.notes(layout),
        is_skipped=task.is_skipped,
        context_digest=context_digest(task.data.get(CONTEXT_KEY)),
    )


def _changes(
    key: str, layout: Layout, task: StudioTask, post: Post, said: dict[str, Revision]
) -> Iterator[Revision]:
    standing = {source: x for source, x in said.items() if x.status is not Status.WITHDRAWN}
    for annotation in sorted(task.annotations, key=lambda each: (str(each.updated_at), each.id)):
        revision = _revision(key, layout, task, post, annotation)
        old = standing.pop(revision.source, None)
        if annotation.was_cancelled:  # Skip on a submitted task cancels it, and the label stays
            continue
        # An invalid annotation may have become readable, if its label has since been named.
        is_freed = old and old.status is Status.INVALID and revision.status is not Status.INVALID
        if old is None or old.submitted != revision.submitted or is_freed:
            if revision.status is Status.INVALID:
                logger.warning("Task %d has an annotation that is no valid label.", task.id)
            yield revision
    for source, gone in standing.items():
        yield Revision(gone.post_id, source, Status.WITHDRAWN, task=key)


def _revision(
    key: str, layout: Layout, task: StudioTask, post: Post, annotation: Annotation
) -> Revision:
    invalid = Revision(
        post_id=post.id,
        source=f"{REVIEW if _review_id(task) else 'studio'}:{key}:{annotation.id}",
        task=key,
        status=Status.INVALID,
        annotator=annotation.annotator,
        labelled_at=annotation.updated_at,
        seconds_spent=annotation.lead_time,
        submitted=annotation.result,
        shown=task.shown_with(annotation),
    )
    try:
        aspects = annotated_aspects(layout, post, annotation.result)
    except ValueError:
        return invalid
    status = Status.UNUSABLE if aspects is None else Status.LABEL
    return replace(invalid, status=status, aspects=aspects or ())
