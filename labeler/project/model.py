"""Training and using models."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Unpack

from labeler.core.errors import LabelerError
from labeler.core.posts import Post
from labeler.core.predictions import Prediction
from labeler.project.base import PathLike, ProjectBase
from labeler.store import models

if TYPE_CHECKING:
    from labeler.files.reader import ReadOptions
    from labeler.loop.picture_job import PictureReport
    from labeler.models.retrain import RetrainReport
    from labeler.quality.evaluation import Evaluation


class ModelMethods(ProjectBase):
    """Models."""

    def retrain(
        self,
        *,
        all_labels: bool = False,
        quick: bool = False,
        recipe: Literal["full", "paper"] = "full",
        seed: int | None = None,
    ) -> RetrainReport:
        """Train GMP on the few-shot set, or on every train label. It serves if it is no worse.

        `quick` continues from the serving model.
        """
        from labeler.models.retrain import retrain

        if recipe not in ("full", "paper"):
            raise LabelerError(f"There is no recipe {recipe!r}. Use full or paper.")
        if quick and recipe == "paper":
            raise LabelerError("The paper's recipe starts afresh. Give --quick or --recipe paper.")
        return retrain(
            self._workspace,
            recipe="quick" if quick else recipe,
            use_all=all_labels,
            seed=seed,
            progress=self._progress,
        )

    @property
    def serving(self) -> str | None:
        """The name of the model that predicts: a GMP's or, until there is one, `teachers`."""
        version = self._scorer.serving()
        return None if version is None else models.model_name(version)

    def predict(
        self,
        source: PathLike | Iterable[Post],
        *,
        generate_contexts: bool = False,
        **reading: Unpack[ReadOptions],
    ) -> Iterator[tuple[Post, Prediction]]:
        """The serving model's predictions for a file or for posts, in order. Nothing is imported.

        Where fusion is on, hard posts are fused with their stored contexts, or with new ones.
        """
        from labeler.quality.evaluation import predict

        items = Path(source) if isinstance(source, str | Path) else list(source)
        return predict(
            self._workspace,
            self._scorer,
            items,
            self._reader(reading),
            generate=generate_contexts,
            progress=self._progress,
        )

    def evaluate(
        self,
        file: PathLike | None = None,
        *,
        generate_contexts: bool = False,
        vlm: bool = False,
        **reading: Unpack[ReadOptions],
    ) -> Evaluation:
        """Score the serving model, or the vision-language model, on a file or on the dev posts."""
        from labeler.quality.evaluation import evaluate, evaluate_vlm

        given = self._workspace, self._scorer, Path(file) if file else None, self._reader(reading)
        if vlm and generate_contexts:
            raise LabelerError("The classifier reads no context. Give --vlm or --contexts.")
        if vlm:
            return evaluate_vlm(*given, self._progress)
        return evaluate(*given, generate=generate_contexts, progress=self._progress)

    def models(self) -> list[models.ModelRecord]:
        """Every GMP, oldest first."""
        with self._workspace.database.read() as connection:
            return models.list_models(connection)

    def use_model(self, version: int | str) -> str:
        """Make a model serve, given as `3`, `gmp-3` or `teachers`. Return its name."""
        usable = [each.version for each in self.models()]
        usable += [models.TEACHERS] * self.settings.teachers.enabled
        found = next((x for x in usable if str(version) in (models.model_name(x), str(x))), None)
        if found is None:
            raise LabelerError(f"There is no model {version}. `labeler models` lists them.")
        self._scorer.load(found)  # one that cannot run must not serve
        with self._workspace.database.write() as connection:
            models.start_serving(connection, found)
        return models.model_name(found)

    def prepare_pictures(self, *, everything: bool = False) -> PictureReport:
        """Compute features and captions for labelled posts and the queue's head, or for all."""
        from labeler.loop.picture_job import prepare_pictures

        return prepare_pictures(
            self._workspace, self._scorer.features, everything=everything, progress=self._progress
        )
