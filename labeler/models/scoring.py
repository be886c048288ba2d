"""Running a model on any posts."""

import threading
from collections.abc import Iterator, Sequence

from labeler.backends.protocols import Predictor
from labeler.core.posts import Post
from labeler.core.predictions import Prediction
from labeler.core.progress import Progress, silent
from labeler.models.features import FeatureSource
from labeler.models.loading import load_model
from labeler.models.versions import folder_of
from labeler.models.workers import Model
from labeler.store.database import chunks
from labeler.store.models import TEACHERS
from labeler.workspace import Workspace

_CHUNK_POSTS = 256


class Scorer:
    """Keeps the model that it last used in memory. Threads may share it."""

    def __init__(self, workspace: Workspace, features: FeatureSource | None = None) -> None:
        self._workspace = workspace
        self._features = features or FeatureSource(workspace)
        self._loaded: tuple[int, Predictor] | None = None
        self._lock = threading.RLock()

    def load(self, version: int) -> Predictor:
        with self._lock:
            if self._loaded is None or self._loaded[0] != version:
                self._loaded = None  # never two in memory
                self._loaded = version, load_model(self._workspace, self._features, version)
            return self._loaded[1]

    def predict(
        self, version: int, items: Sequence[Post], progress: Progress = silent
    ) -> Iterator[Prediction]:
        done = 0
        for chunk in chunks(items, self.at_once(version, len(items))):
            progress("Predicting", done, len(items))
            found = self._predicted(version, chunk)
            done += len(chunk)
            progress("Predicting", done, len(items))
            yield from found

    def at_once(self, version: int, count: int) -> int:
        """A few posts are not sent to a cluster, since Label Studio may be waiting for them."""
        is_small = version == TEACHERS or count <= _CHUNK_POSTS
        return _CHUNK_POSTS * (1 if is_small else self._features.workers.width)

    def _predicted(self, version: int, items: Sequence[Post]) -> list[Prediction]:
        with self._lock:
            model = self.load(version)
            inputs = self._features.inputs(items, model.image_encoder)
            if len(items) <= _CHUNK_POSTS:
                return model.predict(inputs)
        from labeler.backends.gmp.model import Gmp

        saved = folder_of(self._workspace, version), self._workspace.settings.model.device
        batches = [*chunks(inputs, _CHUNK_POSTS)]
        return self._features.workers.run(Model(Gmp.load, saved), Gmp.predict, batches)
