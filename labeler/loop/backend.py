"""What the ML backend tells Label Studio."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

from sqlalchemy import Connection

from labeler.core.posts import Post, Role
from labeler.core.predictions import Prediction
from labeler.core.tasks import Task
from labeler.models.pool_scores import stored_or_new
from labeler.models.scoring import Scorer
from labeler.models.versions import serving_version
from labeler.report.prometheus import project_metrics
from labeler.store import links, models, roles
from labeler.store.links import Link
from labeler.studio.layout import Layout, read_layout
from labeler.studio.payloads import StudioTask, prediction_result
from labeler.sync.adoption import known_posts
from labeler.templates import labelling_config
from labeler.workspace import Workspace

_LARGEST_ID = 2**31 - 1  # that the store can hold


class ProjectBackend:
    def __init__(self, workspace: Workspace, scorer: Scorer, wake: Callable[[bool], None]) -> None:
        self._workspace = workspace
        self._scorer = scorer
        self._wake = wake

    def notify(self, *, train: bool) -> None:
        self._wake(train)

    def version(self) -> str:
        return models.model_name(serving_version(self._workspace))

    def versions(self) -> list[str]:
        with self._workspace.database.read() as connection:
            return [each.name for each in models.list_models(connection) if each.has_weights]

    def report(self) -> str:
        from labeler.report.facts import gather
        from labeler.report.page import report_page  # its charting library is slow to load

        return report_page(gather(self._workspace, self._scorer))

    def metrics(self) -> bytes:
        return project_metrics(self._workspace)

    def predict(
        self, tasks: Sequence[StudioTask], label_config: str | None
    ) -> list[dict[str, Any]]:
        """One answer per task, in order, with δ as its score. Held-out texts get no suggestion."""
        with self._workspace.database.read() as connection:
            version = self._workspace.serving_version(connection)
            link = links.active_link(connection)
            kind = self._workspace.settings.labelling
            names = tuple(link.label_names.items()) if link else ()
            layout = _layout(label_config or labelling_config(kind), kind, names)
            stored, unseen = _posts_of(connection, link, layout, tasks)
            are_held_out = roles.held_out(connection, [post.text for post in unseen.values()])

        found: dict[int, Prediction] = {}
        if version is not None:
            shown = {index: post for index, post in stored.items() if post.role is Role.TRAIN}
            scored = stored_or_new(self._workspace, self._scorer, version, [*shown.values()])
            found.update(zip(shown, scored, strict=True))
            shown = {
                index: post
                for (index, post), is_held_out in zip(unseen.items(), are_held_out, strict=True)
                if not is_held_out and post.role in (None, Role.TRAIN)
            }
            found.update(zip(shown, self._scorer.predict(version, [*shown.values()]), strict=True))

        name, asked = models.model_name(version), stored | unseen
        return [_answer(layout, asked.get(x), found.get(x), name) for x in range(len(tasks))]


def _posts_of(
    connection: Connection, link: Link | None, layout: Layout, tasks: Sequence[StudioTask]
) -> tuple[dict[int, Post], dict[int, Post]]:
    """The stored posts, and those not yet pulled. By index, as a request may lack or repeat ids."""
    ids = (task.id for task in tasks if 0 < task.id <= _LARGEST_ID)
    tied = links.tasks_by_id(connection, link, ids) if link else {}
    numbered = [task.model_copy(update={"id": index}) for index, task in enumerate(tasks)]
    by_index = {index: tied[task.id] for index, task in enumerate(tasks) if task.id in tied}
    stored, unseen = known_posts(connection, layout, numbered, by_index), {}
    for index, task in enumerate(tasks):
        if index not in stored:
            with suppress(ValueError):
                unseen[index] = layout.post_in(task.data)
    return stored, unseen


def _answer(
    layout: Layout, post: Post | None, prediction: Prediction | None, version: str
) -> dict[str, Any]:
    delta = prediction.delta if prediction else None
    return {
        "model_version": version,
        "score": 1.0 if delta is None else min(delta, 1.0),
        "result": prediction_result(layout, post, prediction) if post else [],
    }


@lru_cache(maxsize=8)
def _layout(config: str, task: Task, label_names: tuple[tuple[str, str], ...]) -> Layout:
    return read_layout(config, task, dict(label_names))
