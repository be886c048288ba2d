"""A place in the published queue, and the Label Studio task that holds it.

Label Studio never gives anyone a task that they have answered or skipped. So a post that has to
come back, for whatever reason, gets a new task.
"""

import base64
import hashlib
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from sqlalchemy import Connection

from labeler.core.posts import Post, digest
from labeler.core.progress import Progress
from labeler.core.studio_results import (
    CONTEXT_KEY,
    NO_PICTURE_KEY,
    POOL_CONTEXT_KEY,
    POST_ID_KEY,
    PROGRESS_KEY,
    REASON_KEY,
    RETURNED_KEY,
    REVIEW_KEY,
)
from labeler.pictures.decode import display_copy
from labeler.store import links
from labeler.store.database import chunks
from labeler.store.links import KnownTask, Link
from labeler.studio import launcher
from labeler.studio.access import picture_fetcher
from labeler.studio.payloads import StudioTask
from labeler.sync.connect import Remote
from labeler.workspace import Workspace

_CHUNK_TASKS = 50
_FILE_SIDE = 1400
_INLINE_SIDE = 800
_CAN_WAIT = REASON_KEY, PROGRESS_KEY, POOL_CONTEXT_KEY


@dataclass(slots=True)
class Place:
    post: Post
    reason: str
    result: list[dict[str, Any]]
    """The marks that the post opens with."""
    review_id: int | None = None
    returned_to: str | None = None
    """The one annotator who is to get it."""
    annotators: int = 1
    context: str = ""
    quotes: str = ""
    """From other posts of the pool."""
    progress: str = ""
    """It changes with each label, so only the next few tasks are told."""
    task: KnownTask | None = None
    """None until it has been made."""
    skipped: list[KnownTask] = field(default_factory=list)
    """The tasks that held this place until someone skipped them."""
    original: KnownTask | None = None
    """The post's first task. It may hold more of the team's data than we do."""

    @property
    def task_id(self) -> int:
        """0 until it has a task."""
        return self.task.task_id if self.task else 0

    @property
    def marks_digest(self) -> str:
        return digest([item["value"] for item in self.result])


def find_tasks(connection: Connection, link: Link, places: Sequence[Place]) -> None:
    """Fill in each place's tasks."""
    by_post = defaultdict(list)
    known = links.tasks_of_posts(connection, link, {each.post.id for each in places})
    for task in sorted(known, key=lambda each: each.task_id):
        by_post[task.post_id].append(task)
    for place in places:
        tasks = by_post[place.post.id]
        own = [
            task
            for task in tasks
            if (task.review_id, returned_to(task)) == (place.review_id, place.returned_to)
            and not (task.annotations and (place.returned_to or place.review_id))
        ]
        place.original = next(iter(tasks), None)
        # A second opinion shares the first one's task, and someone else can give it.
        place.skipped = [task for task in own if task.is_skipped and place.annotators == 1]
        place.task = next((task for task in own if task not in place.skipped), None)


def returned_to(task: KnownTask) -> str | None:
    return (task.notes or {}).get(RETURNED_KEY) or None


class TaskWriter:
    """Makes and changes tasks in Label Studio, and notes what it did."""

    def __init__(self, workspace: Workspace, remote: Remote) -> None:
        self._workspace = workspace
        self._remote = remote
        self._project_id = remote.link.project_id

    def create(self, places: Iterable[Place], progress: Progress) -> None:
        """If we die before recording a task, the next pull finds it by the post id in its data."""
        client, fetcher = self._remote.client, picture_fetcher(self._workspace)
        new = [each for each in places if each.task is None]
        batches = [[each] for each in new if each.returned_to]
        batches += chunks([each for each in new if not each.returned_to], _CHUNK_TASKS)
        for batch in batches:
            for place, post in zip(batch, fetcher.for_stored([x.post for x in batch]), strict=True):
                place.post = post
                if place.skipped:  # or a colleague would be given the post twice
                    client.close_task(place.skipped[-1].task_id)
            data = [*map(self._new_data, batch)]
            if annotator := batch[0].returned_to:
                task_ids = [client.import_task_for(self._project_id, data[0], annotator)]
            else:
                task_ids = client.import_tasks(self._project_id, data)
            for place, task_id, sent in zip(batch, task_ids, data, strict=True):
                notes = StudioTask(data=sent).notes(self._remote.layout)
                place.task = KnownTask(
                    task_id, place.post.id, review_id=place.review_id, notes=notes
                )
            self._save(each.task for each in batch)
            progress("Sending tasks", sum(each.task is not None for each in new), len(new))

    def refresh(self, place: Place, *, with_reason: bool) -> None:
        """Make the task say what its place does. Each change costs two calls."""
        assert place.task is not None
        shown, image_key = place.task.notes or {}, self._remote.layout.image_key or ""
        picture = self._picture_url(place.post) if image_key in shown else None
        wanted = self._notes(place, has_picture=picture != "") | {image_key: picture or ""}
        if not with_reason:
            wanted = {k: v for k, v in wanted.items() if k not in _CAN_WAIT}
        if changes := {k: v for k, v in wanted.items() if v != shown.get(k, "")}:
            place.task = self._changed(place.task, changes)

    def share(self, place: Place) -> None:
        """Let as many annotators have the task as its place asks for."""
        if place.task and place.annotators > (place.task.overlap or 1):
            self._remote.client.give_to_two(place.task_id)
            self._save([replace(place.task, overlap=place.annotators)])

    def take_back(self, task: KnownTask) -> None:
        """For a post that was returned, and has since been put right on an earlier task."""
        self._remote.client.close_task(task.task_id)
        self._changed(task, {RETURNED_KEY: ""})

    def unquote(self, task: KnownTask) -> None:
        self._changed(task, {POOL_CONTEXT_KEY: ""})

    def _changed(self, task: KnownTask, changes: Mapping[str, str]) -> KnownTask:
        self._remote.client.change_task_data(self._project_id, task.task_id, changes)
        data = {**(task.notes or {}), **changes}
        task = replace(task, notes=StudioTask(data=data).notes(self._remote.layout))
        self._save([task])
        return task

    def _new_data(self, place: Place) -> dict[str, Any]:
        client, layout = self._remote.client, self._remote.layout
        if place.original:
            data: dict[str, Any] = {POST_ID_KEY: place.post.id}
            data |= client.task_data(self._project_id, place.original.task_id)
        else:
            data = layout.task_data(place.post, self._picture_url(place.post))
        data = {key: value for key, value in data.items() if key not in (REVIEW_KEY, RETURNED_KEY)}
        data |= {REVIEW_KEY: place.review_id} if place.review_id else {}
        return data | self._notes(place, has_picture=bool(layout.image_of(data)))

    def _notes(self, place: Place, *, has_picture: bool) -> dict[str, str]:
        """What we write in a task's data, as far as the config shows it."""
        missing = None if has_picture else place.post.image
        notes = {
            REASON_KEY: place.reason,
            PROGRESS_KEY: place.progress,
            POOL_CONTEXT_KEY: place.quotes,
            NO_PICTURE_KEY: f"Its picture is missing: {missing}" if missing else "",
        }
        notes = {key: text for key, text in notes.items() if key in self._remote.layout.keys}
        notes |= {CONTEXT_KEY: place.context} if place.context else {}
        return notes | ({RETURNED_KEY: place.returned_to} if place.returned_to else {})

    def _picture_url(self, post: Post) -> str:
        """The private Label Studio serves files. Others cannot see our disk, so get them inline."""
        is_private = self._remote.link.private
        path = post.picture_path if self._remote.layout.image_key else None
        copy = display_copy(path, _FILE_SIDE if is_private else _INLINE_SIDE) if path else None
        if copy is None:
            return ""
        if not is_private:
            return "data:image/jpeg;base64," + base64.b64encode(copy).decode()
        name = f"{hashlib.sha256(copy).hexdigest()[:32]}.jpg"
        (launcher.pictures_folder(self._workspace.studio_folder) / name).write_bytes(copy)
        return launcher.picture_url(name)

    def _save(self, tasks: Iterable[KnownTask | None]) -> None:
        with self._workspace.database.write() as connection:
            links.save_tasks(connection, self._remote.link, filter(None, tasks))
