"""What the supporting models make of posts: computed once, and kept by content."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING

import numpy as np
from PIL.Image import Image

from labeler.backends.inputs import Features, ModelInput, Request
from labeler.loop.fetching import PictureFetcher
from labeler.loop.workspace import Workspace
from labeler.pictures import open_picture, picture_digest
from labeler.posts import Post, one_line
from labeler.progress import Progress, silent
from labeler.store import features as stored
from labeler.store.database import chunks
from labeler.store.predictions import forget_predictions

if TYPE_CHECKING:
    from labeler.backends.vision import ImageEncoder
    from labeler.backends.vlm import VisionLanguageModel

BATCH_CAPTIONS = 8
_BATCH_PICTURES = 16
_CAPTION_REQUEST = "Say in one short sentence what this picture shows."
_CAPTION_TOKENS = 24
_STORED_TYPE = np.dtype("<f4")


class FeatureSource:
    """Loads a model only when it meets something that the cache lacks."""

    def __init__(self, workspace: Workspace) -> None:
        self._database = workspace.database
        self._settings = workspace.settings.model
        self.pictures = PictureFetcher(workspace)
        self._encoder = cache(self._load_encoder)
        self._captioner = cache(self._load_captioner)

    def cached(
        self,
        model: str,
        keys: Sequence[str],
        compute: Callable[[Sequence[str]], Mapping[str, Features]],
        chunk_size: int,
        activity: str,
        progress: Progress,
        *,
        keep: bool = True,
    ) -> dict[str, Features]:
        """A `FeatureCache`. Each chunk is stored as it comes, so an interruption loses little."""
        with self._database.read() as connection:
            known = stored.cached_features(connection, model, keys)
        missing = [key for key in keys if key not in known]
        done = 0
        for chunk in chunks(missing, chunk_size):
            progress(activity, done, len(missing))
            new = {key: row.astype(_STORED_TYPE).tobytes() for key, row in compute(chunk).items()}
            if keep:
                with self._database.write() as connection:
                    stored.cache_features(connection, model, new)
            known |= new
            done += len(chunk)
            progress(activity, done, len(missing))
        return {key: np.frombuffer(row, _STORED_TYPE) for key, row in known.items()}

    def inputs(
        self, posts: Sequence[Post], encoder: str | None, progress: Progress = silent
    ) -> list[ModelInput]:
        """Attach image features, and the captions generated so far.

        A post whose picture cannot be read is an ordinary post without one.
        """
        digests = _digests(x for x in posts if encoder or self._lacks_caption(x))
        paths = {key: path for path, key in digests.items()}
        with self._database.read() as connection:
            captions = stored.cached_captions(connection, self._settings.captioner, paths)

        def encode(keys: Sequence[str]) -> dict[str, Features]:
            pictures = _opened(keys, paths)
            rows = self._encoder(encoder).encode([*pictures.values()]) if pictures else ()
            return dict(zip(pictures, rows, strict=True))

        rows: dict[str, Features] = {}
        if encoder:
            activity = "Reading pictures"
            rows = self.cached(encoder, [*paths], encode, _BATCH_PICTURES, activity, progress)
        keys = (digests.get(post.picture_path or "", "") for post in posts)
        return [
            ModelInput(replace(post, caption=post.caption or captions.get(key)), rows.get(key))
            for post, key in zip(posts, keys, strict=True)
        ]

    def caption(self, posts: Sequence[Post], progress: Progress = silent) -> int:
        """Caption the pictures that have no caption yet, in order. Return how many there were."""
        name = self._settings.captioner
        lacking = [post for post in posts if self._lacks_caption(post)]
        digests = _digests(lacking)
        paths = {key: path for path, key in digests.items()}
        with self._database.read() as connection:
            known = stored.cached_captions(connection, name, paths)
        missing = [key for key in paths if key not in known]
        done = 0
        for keys in chunks(missing, BATCH_CAPTIONS):
            progress("Captioning pictures", done, len(missing))
            pictures = _opened(keys, paths)
            requests = [Request(_CAPTION_REQUEST, each) for each in pictures.values()]
            texts = self._captioner().write(requests, _CAPTION_TOKENS) if requests else ()
            # An empty caption for a file that is no picture, so that it is tried only once.
            new = dict.fromkeys(keys, "") | dict(zip(pictures, map(one_line, texts), strict=True))
            changed = (x.id for x in lacking if digests.get(x.picture_path or "") in new)
            with self._database.write() as connection:
                stored.cache_captions(connection, name, new)
                forget_predictions(connection, changed)
            done += len(keys)
            progress("Captioning pictures", done, len(missing))
        return len(missing)

    def _lacks_caption(self, post: Post) -> bool:
        return self._settings.captions and bool(self._settings.captioner) and not post.caption

    def _load_encoder(self, name: str) -> "ImageEncoder":
        from labeler.backends.vision import ImageEncoder

        return ImageEncoder(name, self._settings.device)

    def _load_captioner(self) -> "VisionLanguageModel":
        from labeler.backends.vlm import VisionLanguageModel

        settings = self._settings
        return VisionLanguageModel(settings.captioner, "model.captioner", settings.device)


def _digests(posts: Iterable[Post]) -> dict[str, str]:
    paths = dict.fromkeys(post.picture_path for post in posts)
    return {path: key for path in paths if path and (key := picture_digest(path))}


def _opened(keys: Iterable[str], paths: Mapping[str, str]) -> dict[str, Image]:
    return {key: x for key in keys if (x := open_picture(paths[key]))}
