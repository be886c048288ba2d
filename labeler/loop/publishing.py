"""Giving Label Studio the head of the queue, in our order.

The Community edition serves the lowest prediction score of one version first. So each ranking is
a new version whose scores are ranks. Old versions stay: deleting the prediction behind a task that
an annotator has open makes their Submit fail.
"""

import base64
import hashlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime

from labeler.errors import LabelerError
from labeler.loop.connecting import Remote
from labeler.loop.knowledge import template_in_use
from labeler.loop.sampling import next_posts
from labeler.loop.workspace import Workspace
from labeler.pictures import display_copy
from labeler.posts import Post
from labeler.predictions import Prediction
from labeler.priority import Pick
from labeler.progress import Progress, silent
from labeler.store import contexts, links, models, posts, predictions
from labeler.store.database import chunks
from labeler.store.links import KnownTask, Ranking
from labeler.studio import launcher
from labeler.studio.layout import CONTEXT_KEY, REASON_KEY, context_digest
from labeler.studio.payloads import prediction_result

FRONT = 20
"""How many posts annotators will reach before the next look. Changes behind them can wait."""

_CHUNK_TASKS = 50
_FILE_SIDE = 1400
_INLINE_SIDE = 800


def publish(
    workspace: Workspace,
    remote: Remote,
    model_version: int | None,
    *,
    settled: bool = True,
    progress: Progress = silent,
) -> int:
    """Publish a ranking if the last one is out of date. Return its length, or 0.

    While the pool is being scored or captioned (`settled` is False) the order changes with every
    chunk, so that alone is no reason to publish.
    """
    queue = workspace.settings.queue
    with workspace.database.read() as connection:
        picks = next_posts(connection, queue, model_version, queue.head)
        last = links.published_ranking(connection, remote.link)
        waiting = predictions.open_post_ids(connection, last.post_ids if last else ())
        tasks = links.tasks_by_post(connection, remote.link, (pick.post_id for pick in picks))
        shown = (pick.post_id for pick in picks if not pick.blind)
        marked = (
            {}
            if model_version is None
            else predictions.stored_predictions(connection, model_version, shown)
        )
        serving = workspace.serving_version(connection)
    # A model that has just been replaced has lost its predictions. The next turn has the new one.
    if not picks or serving != model_version:
        return 0
    served = [each for each in last.post_ids if each in waiting and each in tasks] if last else []
    is_current = (
        last is not None
        and (last.name, last.model_version) == (remote.project.served_version, model_version)
        and 2 * len(served) > len(picks)
        and (not settled or _same_front(picks, served))
    )
    background = _contexts(workspace, remote, picks)
    if not is_current:
        tasks |= _import_tasks(workspace, remote, picks, tasks, background, progress)
        _send_ranking(workspace, remote, model_version, picks, tasks, marked)
    _refresh_notes(workspace, remote, picks, tasks, background)
    return 0 if is_current else len(picks)


def _same_front(picks: Sequence[Pick], served: Sequence[str]) -> bool:
    """Blind posts are left out: they keep every fifth place, so each label would shift them."""
    chosen = [pick.post_id for pick in picks if not pick.blind]
    is_chosen = set(chosen)
    blind_in_front = {pick.post_id for pick in picks[:FRONT] if pick.blind}
    in_order = [each for each in served if each in is_chosen][:FRONT] == chosen[:FRONT]
    return in_order and blind_in_front <= set(served)


def _import_tasks(
    workspace: Workspace,
    remote: Remote,
    picks: Sequence[Pick],
    tasks: Mapping[str, KnownTask],
    background: Mapping[str, str],
    progress: Progress,
) -> dict[str, KnownTask]:
    """If we die before recording a task, the next pull finds it by the post id in its data."""
    missing = {pick.post_id: pick.reason for pick in picks if pick.post_id not in tasks}
    imported: dict[str, KnownTask] = {}
    for post_ids in chunks(missing, _CHUNK_TASKS):
        with workspace.database.read() as connection:
            found = posts.posts_by_id(connection, post_ids).values()
        data = [
            remote.layout.task_data(
                post,
                _picture_url(workspace, remote, post),
                remote.layout.notes(missing[post.id], background.get(post.id, "")),
            )
            for post in found
        ]
        task_ids = remote.client.import_tasks(remote.link.project_id, data)
        new = {
            post.id: KnownTask(
                task_id,
                post.id,
                missing[post.id],
                context_digest=context_digest(background.get(post.id)),
            )
            for task_id, post in zip(task_ids, found, strict=True)
        }
        with workspace.database.write() as connection:
            links.save_tasks(connection, remote.link, new.values())
        imported |= new
        progress("Sending tasks", len(imported), len(missing))
    return imported


def _picture_url(workspace: Workspace, remote: Remote, post: Post) -> str:
    """The private Label Studio serves files. Any other cannot see our disk, so gets them inline."""
    if not remote.layout.image_key or not post.picture_path:
        return ""
    copy = display_copy(post.picture_path, _FILE_SIDE if remote.link.private else _INLINE_SIDE)
    if copy is None:
        return ""
    if not remote.link.private:
        return "data:image/jpeg;base64," + base64.b64encode(copy).decode()
    name = f"{hashlib.sha256(copy).hexdigest()[:32]}.jpg"
    (launcher.pictures_folder(workspace.studio_folder) / name).write_bytes(copy)
    return launcher.picture_url(name)


def _send_ranking(
    workspace: Workspace,
    remote: Remote,
    model_version: int | None,
    picks: Sequence[Pick],
    tasks: Mapping[str, KnownTask],
    marked: Mapping[str, Prediction],
) -> None:
    post_ids = [pick.post_id for pick in picks]
    with workspace.database.read() as connection:
        found = posts.posts_by_id(connection, post_ids)
    # Named by the time, so that a retry never adds to a version that half arrived.
    name = f"{models.model_name(model_version)} {datetime.now(UTC):%Y-%m-%d %H:%M:%S.%f}"[:-3]
    remote.client.import_predictions(
        remote.link.project_id,
        [
            {
                "task": tasks[post_id].task_id,
                "model_version": name,
                "score": rank / len(post_ids),
                "result": prediction_result(remote.layout, post, marked.get(post_id)),
            }
            for rank, (post_id, post) in enumerate(found.items())
        ],
    )
    remote.client.serve_version(remote.link.project_id, name)
    with workspace.database.write() as connection:
        links.save_ranking(connection, remote.link, Ranking(name, model_version, post_ids))


def _contexts(workspace: Workspace, remote: Remote, picks: Sequence[Pick]) -> dict[str, str]:
    if not remote.layout.shows_context:
        return {}
    # A template that cannot be read is reported where contexts are made, and holds up no queue.
    with workspace.database.read() as connection, suppress(LabelerError):
        source = template_in_use(workspace, connection).source
        return contexts.contexts_in_use(connection, source, (pick.post_id for pick in picks))
    return {}


def _refresh_notes(
    workspace: Workspace,
    remote: Remote,
    picks: Sequence[Pick],
    tasks: Mapping[str, KnownTask],
    background: Mapping[str, str],
) -> None:
    """Each update is a call of its own. Reasons change often, so only the front gets new ones."""
    if not remote.layout.shows_reason:
        return
    for place, pick in enumerate(picks):
        if (task := tasks.get(pick.post_id)) is None:
            continue
        changes = {}
        if place < FRONT and task.reason != pick.reason:
            changes[REASON_KEY] = pick.reason
            task = replace(task, reason=pick.reason)
        context = background.get(pick.post_id)
        if context and task.context_digest != context_digest(context):
            changes[CONTEXT_KEY] = context
            task = replace(task, context_digest=context_digest(context))
        if changes:
            remote.client.change_task_data(task.task_id, changes)
            with workspace.database.write() as connection:
                links.save_tasks(connection, remote.link, [task])
