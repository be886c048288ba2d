"""A model that stands alone, in the folder that `models export` wrote.

For text, nothing here loads torch, transformers or the database's libraries.
"""

import logging
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from labeler.backends.gmp.fast import load_for_serving
from labeler.backends.gmp.translation import misfit
from labeler.backends.inputs import Features, ModelInput
from labeler.core.errors import LabelerError
from labeler.core.posts import Post
from labeler.core.predictions import Prediction
from labeler.core.tasks import Task
from labeler.models.facts import ENCODER_FOLDER, REMEDY, Facts
from labeler.models.given_posts import chunks_of_posts
from labeler.pictures.decode import is_remote

if TYPE_CHECKING:
    from labeler.backends.vision import ImageEncoder

logger = logging.getLogger(__name__)

_BATCH_PICTURES = 16


class Model:
    """An exported GMP. It needs no project and no network, and threads may share it."""

    def __init__(self, folder: str | Path, *, device: str = "auto") -> None:
        if device not in ("auto", "cpu", "cuda", "mps"):
            raise LabelerError(f"There is no device {device!r}. Use auto, cpu, cuda or mps.")
        self.folder = Path(folder).expanduser().absolute()
        self.name = Facts.read(self.folder).name
        self._device = device
        self._gmp = load_for_serving(self.folder, device, REMEDY)
        self.task = self._gmp.architecture.task
        """What it finds, and in `task.scheme` its labels and categories."""
        self._said: set[str] = set()

    def predict(
        self, posts: str | Post | Iterable[str | Post], *, images: str | Path | None = None
    ) -> Iterator[tuple[Post, Prediction]]:
        """Yield each text or post with its prediction, in order.

        A post's `image` is a file in the folder `images`, or else in the current one.
        """
        given = [posts] if isinstance(posts, str | Post) else posts
        for chunk in chunks_of_posts(given, self.task, images):
            yield from zip(chunk, self._predictions(chunk), strict=True)

    def answer_for(self, task: Task) -> None:
        """Answer in a project's names from now on. Raises LabelerError if it cannot."""
        if reason := misfit(self._gmp.architecture.task, task):
            raise LabelerError(
                f"The model in {self.folder} {reason}. Name one that fits the project, or adapt "
                "one of its task with `labeler retrain --from`."
            )
        self.task = self._gmp.answers_for = task

    def _predictions(self, posts: Sequence[Post]) -> list[Prediction]:
        rows = self._picture_features(posts)
        return self._gmp.predict([ModelInput(x, rows.get(x.picture_path or "")) for x in posts])

    def _picture_features(self, posts: Sequence[Post]) -> dict[str, Features | None]:
        if not self._gmp.image_encoder:
            if any(post.image or post.picture_path for post in posts):
                self._say_once("This model learnt nothing from pictures, so it reads none.")
            return {}
        if any(x.image and not x.picture_path and is_remote(x.image) for x in posts):
            self._say_once("An exported model follows no links to pictures. Download them first.")
        paths = [*dict.fromkeys(post.picture_path for post in posts if post.picture_path)]
        batches = (paths[x : x + _BATCH_PICTURES] for x in range(0, len(paths), _BATCH_PICTURES))
        rows = [row for batch in batches for row in self._image_encoder.encode(batch)]
        return dict(zip(paths, rows, strict=True))

    @cached_property
    def _image_encoder(self) -> ImageEncoder:
        from labeler.backends.vision import ImageEncoder

        return ImageEncoder(str(self.folder / ENCODER_FOLDER), self._device, REMEDY)

    def _say_once(self, warning: str) -> None:
        if warning not in self._said:
            self._said.add(warning)
            logger.warning("%s", warning)
