"""Running a model on any posts."""

import threading
from collections.abc import Iterator, Sequence

from labeler.backends.protocols import Predictor
from labeler.core.posts import Post
from labeler.core.predictions import Prediction
from labeler.core.progress import Progress, silent
from labeler.models.features import FeatureSource
from labeler.models.live_teachers import LiveTeachers
from labeler.models.loading import gmp_for_task, load_gmp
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
        self._gmp: tuple[int, Predictor] | None = None
        self._teachers = LiveTeachers(workspace, self._features)
        self._learns_by_itself = True
        self._lock = threading.RLock()

    def load(self, version: int) -> Predictor:
        """Two models are never in memory at once."""
        with self._lock:
            if version == TEACHERS:
                self._gmp = None
                return self._current_teachers().teachers()
            if self._gmp is None or self._gmp[0] != version:
                self._gmp, self._teachers = None, LiveTeachers(self._workspace, self._features)
                self._gmp = version, load_gmp(self._workspace, version)
            return self._gmp[1]

    def learn(self, most_labels: int) -> int:
        """Teach the teachers a few more labels, and return how many are left.

        From now on they learn only in this way, so that no prediction waits for a large import.
        """
        with self._lock:
            self._learns_by_itself = False
            if left := self._teachers.take_labels(most_labels):
                self._teachers.read_labels()
            return left

    def taught_by(self, version: int) -> str | None:
        """What the teachers have learnt. It is None for a GMP, which never changes."""
        if version != TEACHERS:
            return None
        with self._lock:
            return self._current_teachers().taught_by

    def _current_teachers(self) -> LiveTeachers:
        if self._learns_by_itself or not self._teachers.taught_by:
            self._teachers.take_labels(None if self._learns_by_itself else 0)
        return self._teachers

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
        from labeler.backends.gmp.predictor import GmpPredictor

        settings = self._workspace.settings
        saved = folder_of(self._workspace, version), settings.model.device, settings.labelling
        batches = [*chunks(inputs, _CHUNK_POSTS)]
        return self._features.workers.run(Model(gmp_for_task, saved), GmpPredictor.predict, batches)
