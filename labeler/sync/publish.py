"""Giving Label Studio the head of the queue, in our order.

The Community edition serves the lowest prediction score of one version first. So each ranking is
a new version whose scores are ranks.
"""

import base64
import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from enum import Enum, auto
from typing import Any, NamedTuple

from labeler.contexts.templates import contexts_shown
from labeler.core.picks import Pick
from labeler.core.posts import Post
from labeler.core.predictions import Prediction
from labeler.core.progress import Progress, silent
from labeler.core.studio_results import CONTEXT_KEY, POST_ID_KEY, REASON_KEY, REVIEW_KEY
from labeler.pictures.decode import display_copy
from labeler.queue.head import next_posts
from labeler.store import links, posts, predictions
from labeler.store.database import chunks
from labeler.store.links import KnownTask, Ranking
from labeler.studio import launcher
from labeler.studio.access import picture_fetcher
from labeler.studio.layout import context_digest
from labeler.studio.payloads import prediction_result
from labeler.sync.connect import Remote
from labeler.sync.old_rankings import prune_rankings, ranking_name
from labeler.sync.second_looks import SecondLook, second_looks
from labeler.workspace import Workspace

FRONT = 20
"""How many posts annotators will reach before the next look. Changes behind them can wait."""

LABELS_PER_RANKING = 5
"""Every label shifts the order a little. The loop publishes it again after so many."""

_CHUNK_TASKS = 50
_FILE_SIDE = 1400
_INLINE_SIDE = 800


class Match(Enum):
    """How like today's order the published one has to be."""

    EXACT = auto()
    CLOSE = auto()
    ANY = auto()
    """While the pool is being scored or captioned, when the order changes with every chunk."""


class _NewTask(NamedTuple):
    post_id: str
    reason: str
    review_id: int | None = None


def publish(
    workspace: Workspace,
    remote: Remote,
    model_version: int | None,
    *,
    match: Match = Match.EXACT,
    progress: Progress = silent,
) -> int:
    """Publish a ranking if the last one is out of date. Return its length, or 0."""
    queue = workspace.settings.queue
    with workspace.database.read() as connection:
        picks = next_posts(connection, queue, model_version, queue.head)
        looks = second_looks(connection, workspace.settings, remote.link)
        post_ids = [each.post_id for each in looks] + [each.post_id for each in picks]
        last = links.published_ranking(connection, remote.link)
        waiting = predictions.open_post_ids(connection, last.post_ids if last else ())
        tasks = links.tasks_by_post(connection, remote.link, post_ids)
        shown = (pick.post_id for pick in picks if not pick.blind)
        marked = (
            {}
            if model_version is None
            else predictions.stored_predictions(connection, model_version, shown)
        )
        background = contexts_shown(
            workspace, connection, post_ids if remote.layout.shows_context else ()
        )
        serving = workspace.serving_version(connection)
    # A model that has just been replaced has lost its predictions. The next turn has the new one.
    if not post_ids or serving != model_version:
        return 0
    served = [each for each in last.post_ids if each in waiting and each in tasks] if last else []
    is_current = (
        last is not None
        and (last.name, last.model_version) == (remote.project.served_version, model_version)
        and (not picks or 2 * len(served) > len(picks))
        and _is_matched(picks, served, len(last.post_ids) - len(waiting), match)
        and all(_is_offered(look) and look.post_id in last.post_ids for look in looks)
    )
    if not is_current:
        wanted = [_NewTask(x.post_id, x.reason, x.review_id) for x in looks if x.task is None]
        wanted += [_NewTask(x.post_id, x.reason) for x in picks if x.post_id not in tasks]
        new = _import_tasks(workspace, remote, wanted, tasks, background, progress)
        tasks |= {look.post_id: look.task for look in looks if look.task} | new
        marked |= {look.post_id: look.marked for look in looks if look.marked}
        _send_ranking(workspace, remote, model_version, post_ids, tasks, marked)
        # Only now, or the second annotator could get the suggestion that the first one saw.
        for look in looks:
            if look.task and not _is_offered(look):
                _offer_again(workspace, remote, look.task, look.reason)
    _refresh_notes(workspace, remote, picks, tasks, background)
    return 0 if is_current else len(post_ids)


def _is_offered(look: SecondLook) -> bool:
    return look.task is not None and bool(look.review_id or (look.task.overlap or 1) > 1)


def _offer_again(workspace: Workspace, remote: Remote, task: KnownTask, reason: str) -> None:
    if remote.layout.shows_reason:
        remote.client.change_task_data(task.task_id, {REASON_KEY: reason})
    remote.client.give_to_two(task.task_id)
    with workspace.database.write() as connection:
        links.save_tasks(connection, remote.link, [replace(task, reason=reason, overlap=2)])


def _is_matched(picks: Sequence[Pick], served: Sequence[str], answered: int, match: Match) -> bool:
    if match is Match.ANY or _same_front(picks, served):
        return True
    next_few = {pick.post_id for pick in picks[:LABELS_PER_RANKING]}
    is_near = 2 * len(next_few & {*served[:FRONT]}) > len(next_few)
    return match is Match.CLOSE and is_near and answered < LABELS_PER_RANKING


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
    wanted: Sequence[_NewTask],
    originals: Mapping[str, KnownTask],
    background: Mapping[str, str],
    progress: Progress,
) -> dict[str, KnownTask]:
    """If we die before recording a task, the next pull finds it by the post id in its data."""
    imported: dict[str, KnownTask] = {}
    fetcher = picture_fetcher(workspace)

    def data_of(new: _NewTask, post: Post) -> dict[str, Any]:
        notes = remote.layout.notes(new.reason, background.get(post.id, ""))
        if original := originals.get(post.id):  # it may hold more of the team's data than we do
            data = {POST_ID_KEY: post.id} | remote.client.task_data(original.task_id) | notes
        else:
            data = remote.layout.task_data(post, _picture_url(workspace, remote, post), notes)
        return data | ({REVIEW_KEY: new.review_id} if new.review_id else {})

    for chunk in chunks(wanted, _CHUNK_TASKS):
        with workspace.database.read() as connection:
            found = [*posts.posts_by_id(connection, (new.post_id for new in chunk)).values()]
        data = [*map(data_of, chunk, fetcher.for_stored(found))]
        task_ids = remote.client.import_tasks(remote.link.project_id, data)
        known = [
            KnownTask(
                task_id,
                new.post_id,
                new.reason,
                context_digest=context_digest(background.get(new.post_id)),
                review_id=new.review_id,
            )
            for task_id, new in zip(task_ids, chunk, strict=True)
        ]
        with workspace.database.write() as connection:
            links.save_tasks(connection, remote.link, known)
        imported |= {new.post_id: task for new, task in zip(chunk, known, strict=True)}
        progress("Sending tasks", len(imported), len(wanted))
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
    post_ids: Sequence[str],
    tasks: Mapping[str, KnownTask],
    marked: Mapping[str, Prediction],
) -> None:
    with workspace.database.read() as connection:
        found = posts.posts_by_id(connection, post_ids)
    name = ranking_name(model_version)
    # First, so that rankings that keep failing half way cannot pile up either.
    prune_rankings(remote, remote.project.served_version or name)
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
