"""Bringing Label Studio's tasks and annotations into the store.

Webhooks get lost and do not cover every change, so this polling is the only way labels come in.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from pathlib import Path
from types import MappingProxyType

from sqlalchemy import Connection

from labeler.core.posts import Post
from labeler.core.progress import Progress, silent
from labeler.core.studio_results import REASON_KEY
from labeler.store import labels, links
from labeler.store.database import chunks
from labeler.store.labels import Revision, Status
from labeler.store.links import KnownTask, Link
from labeler.studio.layout import Layout
from labeler.studio.payloads import StudioTask
from labeler.sync.adoption import adopt, known_posts
from labeler.sync.connect import Remote
from labeler.sync.removal import delete_marked_tasks
from labeler.sync.revisions import changes, is_edited, review_id
from labeler.workspace import Workspace

# Label Studio stamps a change a moment before it commits it.
_COMMIT_MARGIN = timedelta(seconds=5)
_CHUNK_TASKS = 1000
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
    delete_marked_tasks(workspace, remote)  # first, or they would be read as new posts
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
    emails: dict[int, str] = {}
    is_tidy = False
    for tasks in chunks(remote.client.tasks(remote.link.project_id, since), _CHUNK_TASKS):
        if not is_tidy and _may_replace_others(workspace, remote, tasks):
            is_tidy = True
            _keep_only(workspace, remote, remote.client.task_ids(remote.link.project_id))
        if not emails and any(is_edited(each) for task in tasks for each in task.annotations):
            emails = remote.client.user_emails()
        with workspace.database.write() as connection:
            added, gone = record_tasks(
                connection, remote.link, remote.layout, tasks, workspace.pictures_folder, emails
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
    if since is None:
        _keep_only(workspace, remote, seen)
    return revisions


def _keep_only(workspace: Workspace, remote: Remote, listed: set[int]) -> None:
    """Forget the tasks that are gone, if the listing adds up. One that it missed would go twice."""
    if len(listed) == remote.client.project(remote.link.project_id).totals[0]:
        with workspace.database.write() as connection:
            links.keep_only_tasks(connection, remote.link, listed)


def _may_replace_others(workspace: Workspace, remote: Remote, tasks: Sequence[StudioTask]) -> bool:
    """Tasks that were deleted and imported again must find their posts, not pass for repeats."""
    with workspace.database.read() as connection:
        known = links.task_totals(connection, remote.link)[0]
        new = len(tasks) - len(links.tasks_by_id(connection, remote.link, (x.id for x in tasks)))
    return bool(known and new) and known + new != remote.project.totals[0]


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
    connection: Connection,
    link: Link,
    layout: Layout,
    tasks: Sequence[StudioTask],
    pictures: Path,
    emails: Mapping[int, str] = MappingProxyType({}),
) -> tuple[int, list[Revision]]:
    """Store the tasks' posts, and a revision for each annotation that is new or changed.

    Return their number and, not yet stored, a revision for each annotation that is gone.
    """
    before = links.tasks_by_id(connection, link, (task.id for task in tasks))
    found = known_posts(connection, layout, tasks, before)
    unknown = [task for task in tasks if task.id not in found]
    adopted, problems = adopt(connection, link, layout, unknown, pictures)
    found |= adopted

    stored = defaultdict(list)
    for revision in labels.revisions_of_tasks(connection, map(link.task_key, found)):
        stored[revision.task].append(revision)
    revisions = [
        revision
        for task in tasks
        if (post := found.get(task.id))
        for revision in changes(link, layout, task, post, stored[link.task_key(task.id)], emails)
    ]
    standing = [each for each in revisions if each.status is not Status.WITHDRAWN]
    labels.add_revisions(connection, standing)
    known = (
        _known(layout, x, found.get(x.id), problems.get(x.id), before.get(x.id)) for x in tasks
    )
    links.save_tasks(connection, link, known)
    return len(standing), [each for each in revisions if each.status is Status.WITHDRAWN]


def _known(
    layout: Layout,
    task: StudioTask,
    post: Post | None,
    problem: str | None,
    before: KnownTask | None,
) -> KnownTask:
    skips = sum(annotation.was_cancelled for annotation in task.annotations)
    return KnownTask(
        task_id=task.id,
        post_id=post.id if post else None,
        annotations=len(task.annotations) - skips,
        skips=skips,
        review_id=review_id(task),
        overlap=task.overlap,
        notes=task.notes(layout),
        is_skipped=task.is_skipped,
        problem=problem,
        # A task of ours is new to us only if we died between sending and recording it.
        adopted=before.adopted if before else not task.data.get(REASON_KEY),
    )
