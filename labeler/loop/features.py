"""Giving posts their image features, computing only those that are not cached."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from labeler.backends.inputs import ModelInput
from labeler.loop.workspace import Workspace
from labeler.pictures import open_picture, picture_digest
from labeler.posts import Post
from labeler.progress import Progress, silent
from labeler.store.database import chunks
from labeler.store.features import cache_features, cached_features

if TYPE_CHECKING:
    from labeler.backends.vision import ImageEncoder

_BATCH_PICTURES = 16
_DECODED_SIDE = 640  # leaves the encoder's 256 pixels on the short side of all but panoramas
_STORED_TYPE = np.dtype("<f4")


class FeatureSource:
    """Loads an encoder only when it meets a picture that the cache lacks."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._encoders: dict[str, ImageEncoder] = {}

    def inputs(
        self, posts: Sequence[Post], encoder: str | None, progress: Progress = silent
    ) -> list[ModelInput]:
        """A post whose picture cannot be read is an ordinary post without one."""
        if encoder is None:
            return [ModelInput(post) for post in posts]
        paths = dict.fromkeys(post.picture_path for post in posts)
        digests = {path: key for path in paths if path and (key := picture_digest(path))}
        with self._workspace.database.read() as connection:
            stored = cached_features(connection, encoder, set(digests.values()))
        missing = {key: path for path, key in digests.items() if key not in stored}
        done = 0
        for keys in chunks(missing, _BATCH_PICTURES):
            stored |= self._compute(encoder, {key: missing[key] for key in keys})
            done += len(keys)
            progress("Reading pictures", done, len(missing))
        by_path = {
            path: np.frombuffer(stored[key], _STORED_TYPE)
            for path, key in digests.items()
            if key in stored
        }
        return [ModelInput(post, by_path.get(post.picture_path or "")) for post in posts]

    def _compute(self, encoder: str, paths: dict[str, str]) -> dict[str, bytes]:
        from labeler.backends.vision import ImageEncoder

        pictures = {
            key: x for key, path in paths.items() if (x := open_picture(path, _DECODED_SIDE))
        }
        if not pictures:
            return {}
        if encoder not in self._encoders:
            self._encoders[encoder] = ImageEncoder(encoder, self._workspace.settings.model.device)
        rows = self._encoders[encoder].encode(list(pictures.values())).astype(_STORED_TYPE)
        computed = {key: row.tobytes() for key, row in zip(pictures, rows, strict=True)}
        with self._workspace.database.write() as connection:
            cache_features(connection, encoder, computed)
        return computed
