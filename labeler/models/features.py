"""What the supporting models make of posts: computed once, and kept by content."""

import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np
from sqlalchemy import Connection

from labeler.backends.inputs import Compute, Features, ModelInput
from labeler.core.posts import Post, one_line
from labeler.core.progress import Progress, silent
from labeler.models.workers import Model, workers_for
from labeler.pictures.decode import picture_digest
from labeler.store import features as stored
from labeler.store import suggestions, tables
from labeler.store.database import chunks
from labeler.store.predictions import forget_predictions
from labeler.workspace import Workspace

BATCH_CAPTIONS = 8
_BATCH_PICTURES = 16
_STORED_TYPE = np.dtype("<f4")
_SECONDS_BETWEEN_NOTES = 3600  # noting a reading's use rewrites it
_SECONDS_IN_USE = 3 * 3600  # a run in another process may still come back to a reading this young
_CHECKS_PER_CACHE = 50


class FeatureSource:
    """Loads a model only when it meets something that the cache lacks.

    With `keep_readings` off, what the teachers make of texts is not added to the cache. Otherwise
    the readings that were used longest ago make room, to keep to `teachers.cache_megabytes`.
    """

    def __init__(self, workspace: Workspace, *, keep_readings: bool = True) -> None:
        self._database = workspace.database
        self._cache = workspace.cache
        self._settings = workspace.settings.model
        self._keep_readings = keep_readings
        self._most_bytes = workspace.settings.teachers.cache_megabytes * 10**6
        self._bytes_until_check = 0
        self.workers = workers_for(workspace.settings.cluster)

    def cached(
        self,
        model: str,
        keys: Sequence[str],
        compute: Compute,
        chunk_size: int,
        activity: str,
        progress: Progress,
        *,
        keep: bool = False,
        prunable: bool = True,
    ) -> dict[str, Features]:
        """A `FeatureCache`. Each chunk is stored as it comes, so an interruption loses little."""
        keep = keep or self._keep_readings
        with self._cache.read() as connection:
            known = stored.cached(connection, tables.features, model, keys)
        if keep and prunable and not self._cache.is_read_only:
            self._note_use(model, known)
        missing = [key for key in keys if key not in known]
        done = 0
        for chunk in chunks(missing, chunk_size):
            progress(activity, done, len(missing))
            new = {key: row.astype(_STORED_TYPE).tobytes() for key, row in compute(chunk).items()}
            if keep:
                with self._cache.write() as connection:
                    stored.cache(connection, tables.features, model, new)
                    if prunable:
                        self._make_room(connection, model, new)
            known |= new
            done += len(chunk)
            progress(activity, done, len(missing))
        return {key: np.frombuffer(row, _STORED_TYPE) for key, row in known.items()}

    def _note_use(self, model: str, keys: Iterable[str]) -> None:
        now = int(time.time())
        with self._cache.read() as connection:
            due = stored.unused_since(connection, model, keys, now - _SECONDS_BETWEEN_NOTES)
        for chunk in chunks(due):
            with self._cache.write() as connection:
                stored.note_use(connection, model, chunk, now)

    def _make_room(self, connection: Connection, model: str, new: Mapping[str, bytes]) -> None:
        now = int(time.time())
        stored.note_use(connection, model, new, now)
        self._bytes_until_check -= sum(map(len, new.values()))
        if self._bytes_until_check < 0:
            self._bytes_until_check = self._most_bytes // _CHECKS_PER_CACHE
            stored.prune(connection, self._most_bytes, now - _SECONDS_IN_USE)

    def inputs(
        self, posts: Sequence[Post], encoder: str | None, progress: Progress = silent
    ) -> list[ModelInput]:
        """Attach image features, the captions generated so far, and other models' answers.

        A post whose picture cannot be read is an ordinary post without one.
        """
        # With no captioner, those of an earlier one still serve the models that learnt with them.
        captioner = self._settings.captioner or None
        with self._cache.read() as connection:
            has_captions = self._settings.captions and stored.has_captions(connection)
        digests = _digests(x for x in posts if encoder or (has_captions and not x.caption))
        paths = {key: path for path, key in digests.items()}
        with self._cache.read() as connection:
            wanted = paths if has_captions else ()
            captions = stored.cached(connection, tables.captions, captioner, wanted)

        def encode(keys: Sequence[str]) -> dict[str, Features]:
            from labeler.backends.vision import ImageEncoder

            model = Model(ImageEncoder, (encoder, self._settings.device))
            batches = [*chunks(map(paths.get, keys), _BATCH_PICTURES)]
            rows = self.workers.run(model, ImageEncoder.encode, batches)
            return {key: row for key, row in zip(keys, rows, strict=True) if row is not None}

        rows: dict[str, Features] = {}
        if encoder and paths:
            size = _BATCH_PICTURES * self.workers.width
            rows = self.cached(
                encoder,
                [*paths],
                encode,
                size,
                "Reading pictures",
                progress,
                keep=True,
                prunable=False,
            )
        keys = (digests.get(post.picture_path or "", "") for post in posts)
        return self.with_advice(
            ModelInput(replace(post, caption=post.caption or captions.get(key)), rows.get(key))
            for post, key in zip(posts, keys, strict=True)
        )

    def with_advice(self, items: Iterable[ModelInput]) -> list[ModelInput]:
        found = [*items]
        with self._database.read() as connection:
            advice = suggestions.advice_for(connection, (item.post.text for item in found))
        return [replace(x, advice=y) if (y := advice.get(x.post.text)) else x for x in found]

    def caption(self, posts: Sequence[Post], progress: Progress = silent) -> int:
        """Caption the pictures that have no caption yet, in order. Return how many there were."""
        name = self._settings.captioner
        lacking = [post for post in posts if self._lacks_caption(post)]
        digests = _digests(lacking)
        paths = {key: path for path, key in digests.items()}
        with self._cache.read() as connection:
            known = stored.cached(connection, tables.captions, name, paths)
        missing = [key for key in paths if key not in known]
        if not missing:
            return 0
        from labeler.backends.vlm import VisionLanguageModel

        done = 0
        model = Model(VisionLanguageModel, (name, "model.captioner", self._settings.device))
        for keys in chunks(missing, BATCH_CAPTIONS * self.workers.width):
            progress("Captioning pictures", done, len(missing))
            batches = [*chunks(map(paths.get, keys), BATCH_CAPTIONS)]
            texts = self.workers.run(model, VisionLanguageModel.caption, batches)
            new = dict(zip(keys, map(one_line, texts), strict=True))
            changed = (x.id for x in lacking if digests.get(x.picture_path or "") in new)
            with self._cache.write() as connection:
                stored.cache(connection, tables.captions, name, new)
            with self._database.write() as connection:
                forget_predictions(connection, changed)
            done += len(keys)
            progress("Captioning pictures", done, len(missing))
        return len(missing)

    def _lacks_caption(self, post: Post) -> bool:
        return self._settings.captions and bool(self._settings.captioner) and not post.caption


def _digests(posts: Iterable[Post]) -> dict[str, str]:
    paths = dict.fromkeys(post.picture_path for post in posts)
    return {path: key for path in paths if path and (key := picture_digest(path))}
