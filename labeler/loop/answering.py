"""What the ML backend tells Label Studio."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

from labeler.loop.pulling import known_posts, post_of_task
from labeler.loop.scoring import Scorer
from labeler.loop.workspace import Workspace
from labeler.posts import Role
from labeler.predictions import Prediction
from labeler.store import links, models
from labeler.studio.layout import Layout, read_layout
from labeler.studio.payloads import Task, prediction_result
from labeler.templates import labelling_config


class ProjectBackend:
    def __init__(self, workspace: Workspace, scorer: Scorer, wake: Callable[[bool], None]) -> None:
        self._workspace = workspace
        self._scorer = scorer
        self._wake = wake

    def notify(self, *, train: bool) -> None:
        self._wake(train)

    def version(self) -> str:
        model = self._scorer.active()
        return models.model_name(model.version if model else None)

    def versions(self) -> list[str]:
        with self._workspace.database.read() as connection:
            return [each.name for each in models.list_models(connection) if each.has_weights]

    def predict(self, tasks: Sequence[Task], label_config: str | None) -> list[dict[str, Any]]:
        """One answer per task, in order, with δ as its score. Blind posts get no spans."""
        # Numbered afresh, since a request may leave ids out or repeat them.
        numbered = [task.model_copy(update={"id": index}) for index, task in enumerate(tasks)]
        with self._workspace.database.read() as connection:
            model = models.active_model(connection)
            link = links.active_link(connection)
            config = label_config or labelling_config(self._workspace.settings.task)
            layout = _layout(config, tuple(link.label_names.items()) if link else ())
            tied = links.tasks_by_id(connection, link, (x.id for x in tasks)) if link else {}
            by_index = {index: tied[x.id] for index, x in enumerate(tasks) if x.id in tied}
            stored = known_posts(connection, layout, numbered, by_index)

        found: dict[int, Prediction] = {}
        if model is not None:
            shown = {index: post for index, post in stored.items() if post.role is Role.TRAIN}
            found.update(
                zip(shown, self._scorer.stored_or_new(model, [*shown.values()]), strict=True)
            )
            unseen = {
                task.id: post
                for task in numbered
                if task.id not in stored and (post := post_of_task(layout, task))
            }
            fresh = self._scorer.predict(self._scorer.folder_of(model), [*unseen.values()])
            found.update(zip(unseen, fresh, strict=True))

        version = models.model_name(model.version if model else None)
        return [_answer(layout, task, found.get(task.id), version) for task in numbered]


def _answer(
    layout: Layout, task: Task, prediction: Prediction | None, version: str
) -> dict[str, Any]:
    delta = prediction.delta if prediction else None
    return {
        "model_version": version,
        "score": 1.0 if delta is None else min(delta, 1.0),
        "result": prediction_result(layout, layout.text_of(task.data) or "", prediction),
    }


@lru_cache(maxsize=8)
def _layout(config: str, label_names: tuple[tuple[str, str], ...]) -> Layout:
    return read_layout(config, dict(label_names))
