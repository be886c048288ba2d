"""Running a stored model: on any posts, on labelled ones for a score, and on the pool."""

import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from labeler import metrics
from labeler.errors import LabelerError
from labeler.loop.features import FeatureSource
from labeler.loop.workspace import Workspace
from labeler.posts import Post
from labeler.predictions import Prediction
from labeler.progress import Progress, silent
from labeler.store import models, posts, predictions
from labeler.store.database import chunks
from labeler.store.models import ModelRecord

if TYPE_CHECKING:
    from labeler.backends.gmp.model import Gmp

_CHUNK_POSTS = 256


class Scorer:
    """Keeps the model that it last used in memory. Threads may share it."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._features = FeatureSource(workspace)
        self._loaded: tuple[Path, Gmp] | None = None
        self._lock = threading.Lock()

    def active(self) -> ModelRecord | None:
        with self._workspace.database.read() as connection:
            return models.active_model(connection)

    def folder_of(self, model: ModelRecord) -> Path:
        if not model.has_weights:
            raise LabelerError(f"The weights of {model.name} were removed. Choose a newer model.")
        return self._workspace.models_folder / model.name

    def load(self, folder: Path) -> "Gmp":
        from labeler.backends.gmp.model import Gmp

        with self._lock:
            if self._loaded is None or self._loaded[0] != folder:
                self._loaded = folder, Gmp.load(folder, self._workspace.settings.model.device)
            return self._loaded[1]

    def predict(
        self, folder: Path, items: Sequence[Post], progress: Progress = silent
    ) -> Iterator[Prediction]:
        done = 0
        for chunk in chunks(items, _CHUNK_POSTS):
            progress("Predicting", done, len(items))
            model = self.load(folder)
            with self._lock:
                found = model.predict(
                    self._features.inputs(chunk, model.architecture.image_encoder)
                )
            done += len(chunk)
            progress("Predicting", done, len(items))
            yield from found

    def measure(
        self, folder: Path, labelled: Sequence[Post], progress: Progress = silent
    ) -> metrics.Scores:
        pairs = zip(labelled, self.predict(folder, labelled, progress), strict=True)
        return metrics.score((post.aspects or (), found.likeliest) for post, found in pairs)

    def stored_or_new(self, model: ModelRecord, items: Sequence[Post]) -> list[Prediction]:
        """Predictions for stored posts, computing and keeping those that are missing."""
        database = self._workspace.database
        with database.read() as connection:
            known = predictions.stored_predictions(connection, model.version, (x.id for x in items))
        if missing := [post for post in items if post.id not in known]:
            found = self.predict(self.folder_of(model), missing)
            new = dict(zip((post.id for post in missing), found, strict=True))
            with database.write() as connection:
                predictions.save_predictions(connection, model.version, new)
            known |= new
        return [known[post.id] for post in items]

    def score_pool(
        self, model: ModelRecord, limit: int | None = None, progress: Progress = silent
    ) -> int:
        """Score unscored posts, up to `limit`. Return how many are left."""
        with self._workspace.database.read() as connection:
            unscored = predictions.unscored_post_ids(connection, model.version)
        chosen = unscored[:limit]
        done = 0
        for post_ids in chunks(chosen, _CHUNK_POSTS):
            progress("Scoring the pool", done, len(chosen))
            with self._workspace.database.read() as connection:
                items = posts.posts_by_id(connection, post_ids)
            done += len(self.stored_or_new(model, list(items.values())))
            progress("Scoring the pool", done, len(chosen))
        return len(unscored) - len(chosen)
