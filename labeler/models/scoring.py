"""Running a model: on any posts, on labelled ones for a score, and on the pool."""

import threading
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from sqlalchemy import Connection

from labeler.core import metrics
from labeler.core.errors import LabelerError
from labeler.core.posts import Post, digest
from labeler.core.predictions import Prediction
from labeler.core.progress import Progress, silent
from labeler.models.features import FeatureSource
from labeler.models.workers import Model
from labeler.store import models, posts, predictions
from labeler.store.database import chunks
from labeler.store.models import TEACHERS
from labeler.workspace import Workspace

if TYPE_CHECKING:
    from labeler.backends.gmp.model import Gmp
    from labeler.backends.teachers.panel import Teachers

_CHUNK_POSTS = 256
_TEACHERS_CHUNK_POSTS = 32
_SAMPLE_POSTS = 1000


class Scorer:
    """Keeps the model that it last used in memory. Threads may share it.

    With `keep_readings` off, it leaves nothing of the teachers' work in the database.
    """

    def __init__(self, workspace: Workspace, *, keep_readings: bool = True) -> None:
        self._workspace = workspace
        self._loaded: tuple[int, Gmp | Teachers] | None = None
        self._lock = threading.RLock()
        self.features = FeatureSource(workspace)
        self.cache = partial(self.features.cached, keep=keep_readings)

    def serving(self) -> int | None:
        """The version of the model that serves."""
        with self._workspace.database.read() as connection:
            return self._workspace.serving_version(connection)

    def required(self) -> int:
        version = self.serving()
        if version is None:
            raise LabelerError("There is no model yet. Add some labels and run `labeler retrain`.")
        return version

    def folder_of(self, version: int) -> Path:
        name = models.model_name(version)
        with self._workspace.database.read() as connection:
            if not models.has_weights(connection, version):
                raise LabelerError(f"The weights of {name} were removed. Choose a newer model.")
        return self._workspace.models_folder / name

    def load(self, version: int) -> "Gmp | Teachers":
        with self._lock:
            if self._loaded is None or self._loaded[0] != version:
                self._loaded = None  # never two in memory
                self._loaded = version, self._open(version)
            return self._loaded[1]

    def _open(self, version: int) -> "Gmp | Teachers":
        from labeler.backends.gmp.model import Gmp
        from labeler.backends.teachers.panel import Teachers

        settings = self._workspace.settings
        if version == TEACHERS:
            return Teachers(settings, self.cache)
        with self._workspace.database.read() as connection:
            if models.model_of(connection, version).recipe == "understudy":
                taught = posts.posts_of_revisions(
                    connection, models.trained_revision_ids(connection, version)
                )
                labelled = posts.posts_by_id(connection, sorted(taught, key=digest))
                return self.understudy([*labelled.values()])
        model = Gmp.load(self.folder_of(version), settings.model.device)
        if (task := model.architecture.task) is not settings.task:
            raise LabelerError(
                f"{models.model_name(version)} was trained for {task}, and the setting task is "
                f"now {settings.task}. Change it back, or retrain."
            )
        return model

    def understudy(self, labelled: Sequence[Post]) -> "Teachers":
        from labeler.backends.teachers.probe import Understudy

        settings = self._workspace.settings
        items = self.features.inputs(labelled, settings.teacher_image_encoder)
        model = Understudy(settings, self.cache, items)
        model.image_encoder = settings.teacher_image_encoder
        return model

    def predict(
        self, version: int, items: Sequence[Post], progress: Progress = silent
    ) -> Iterator[Prediction]:
        done = 0
        for chunk in chunks(items, self._at_once(version, len(items))):
            progress("Predicting", done, len(items))
            found = self._predicted(version, chunk)
            done += len(chunk)
            progress("Predicting", done, len(items))
            yield from found

    def _at_once(self, version: int, count: int) -> int:
        """A cluster gets no part in a few posts, as Label Studio is waiting for those."""
        is_small = version == TEACHERS or count <= _CHUNK_POSTS
        return _CHUNK_POSTS * (1 if is_small else self.features.workers.width)

    def _predicted(self, version: int, items: Sequence[Post]) -> list[Prediction]:
        if len(items) <= _CHUNK_POSTS:
            with self._lock:
                model = self.load(version)
                return model.predict(self.features.inputs(items, model.image_encoder))
        inputs = self.features.inputs(items, self.load(version).image_encoder)
        loading = self.folder_of(version), self._workspace.settings.model.device
        batches = [*chunks(inputs, _CHUNK_POSTS)]
        return self.features.workers.run(
            Model("gmp.model", "Gmp.load", loading), "predict", batches
        )

    def measure(
        self, version: int, labelled: Sequence[Post], progress: Progress = silent
    ) -> metrics.Scores:
        found = self.predict(version, labelled, progress)
        return metrics.score_posts(labelled, found, self._workspace.settings.task)

    def stored_or_new(self, version: int, items: Sequence[Post]) -> list[Prediction]:
        """Predictions for stored posts, computing and keeping those that are missing."""
        database = self._workspace.database
        with database.read() as connection:
            known = predictions.stored_predictions(connection, version, (x.id for x in items))
        if missing := [post for post in items if post.id not in known]:
            found = self.predict(version, missing)
            new = dict(zip((post.id for post in missing), found, strict=True))
            with database.write() as connection:
                predictions.save_predictions(connection, version, new)
            known |= new
        return [known[post.id] for post in items]

    def score_pool(
        self, version: int, chunk_limit: int | None = None, progress: Progress = silent
    ) -> int:
        """Score the posts that are due, or the first few chunks. Return how many are left."""
        with self._workspace.database.read() as connection:
            due = self._due(connection, version)
        size = _TEACHERS_CHUNK_POSTS if version == TEACHERS else self._at_once(version, len(due))
        chosen = due[: chunk_limit and chunk_limit * size]
        done = 0
        for post_ids in chunks(chosen, size):
            progress("Scoring the pool", done, len(chosen))
            with self._workspace.database.read() as connection:
                items = posts.posts_by_id(connection, post_ids)
            done += len(self.stored_or_new(version, list(items.values())))
            progress("Scoring the pool", done, len(chosen))
        return len(due) - len(chosen)

    def score_sample(self, version: int, progress: Progress = silent) -> None:
        """Score enough of the pool to speak for all of it."""

        def scored() -> int:
            with self._workspace.database.read() as connection:
                return predictions.count_scored(connection, version)

        while scored() < _SAMPLE_POSTS and (left := self.score_pool(version, chunk_limit=1)):
            progress("Reading a sample of the pool", scored(), min(_SAMPLE_POSTS, scored() + left))
        progress("Reading a sample of the pool", 1, 1)

    def _due(self, connection: Connection, version: int) -> list[str]:
        """The teachers are slow and soon replaced, so they only keep the queue's head filled."""
        queue, room = self._workspace.settings.queue, None
        if version == TEACHERS:
            scored = predictions.count_scored(connection, version)
            room = max(0, queue.head - scored)
        return predictions.unscored_post_ids(connection, version, queue.seed, room)
