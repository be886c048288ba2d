"""Choosing what to label."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from labeler.core.errors import LabelerError
from labeler.core.picks import Order, Pick
from labeler.core.posts import Role
from labeler.project.base import PathLike, ProjectBase
from labeler.queue import few_shot
from labeler.queue.quotas import Quotas
from labeler.store import posts
from labeler.workspace import replacing

if TYPE_CHECKING:
    from labeler.files.reader import ReadOptions
    from labeler.simulation.strategies import Simulation


class SamplingMethods(ProjectBase):
    """Choosing what to label."""

    def sample_per_combo(
        self,
        quota: str | int | Mapping[str, int] | None = None,
        *,
        seed: int = 0,
        with_dev: bool = False,
    ) -> few_shot.FewShotSet:
        """Draw the few-shot set from the labelled posts, and aim the queue at what it lacks."""
        given = self._derived_quotas() if quota is None else _quota(quota)
        return few_shot.draw_set(self._workspace, given, seed=seed, with_dev=with_dev)

    def _derived_quotas(self) -> Quotas:
        from labeler.queue.estimates import LABELS_THAT_SHOW_SHARES, derived_quotas

        with self._workspace.database.read() as connection:
            labelled = posts.count_labelled(connection, Role.TRAIN)
        if labelled < LABELS_THAT_SHOW_SHARES and (version := self._scorer.serving()) is not None:
            self._scorer.score_sample(version, self._progress)
        return derived_quotas(self._workspace)

    def next_posts(self, size: int) -> list[Pick]:
        """The head of the queue, after scoring any posts that the serving model has not seen."""
        from labeler.queue.head import next_posts

        if (version := self._scorer.serving()) is not None:
            self._scorer.score_pool(version, progress=self._progress)
        with self._workspace.database.read() as connection:
            return next_posts(connection, self.settings.queue, version, size)

    def simulate(
        self,
        file: PathLike,
        *,
        quota: str | int | Quotas | None = None,
        seeds: int = 3,
        strategies: Sequence[str] = tuple(Order),
        budget: int = 300,
        test: PathLike | None = None,
        fast: bool = False,
        chart: PathLike | None = None,
        **reading: Unpack[ReadOptions],
    ) -> Simulation:
        """Replay the loop with the file's labels as the annotator. Nothing is imported.

        The quotas follow the file's shares unless given, and `{}` means none. `chart` gets an SVG.
        """
        from labeler.quality.evaluation import labelled_posts
        from labeler.report.charts import compared_curves
        from labeler.simulation.strategies import simulate

        if not strategies or not set(strategies) <= set(Order):
            raise LabelerError(f"Choose the strategies from {', '.join(Order)}.")
        workspace = self._created()
        reader = self._reader(reading, workspace.pictures_folder)
        pool, held_out = (
            labelled_posts(workspace, self._scorer, Path(x), reader, self._progress)[0] if x else ()
            for x in (file, test)
        )
        result = simulate(
            workspace,
            pool,
            held_out,
            quota=None if quota is None else _quota(quota),
            strategies=[*map(Order, strategies)],
            seeds=seeds,
            budget=budget,
            fast=fast,
            progress=self._progress,
        )
        if chart:
            curves = {name: each.mean_curve for name, each in result.strategies.items()}
            with replacing(Path(chart)) as target:
                target.write(compared_curves(curves, result.measure))
        return result


def _quota(given: str | int | Quotas) -> str | Quotas:
    return str(given) if isinstance(given, int) else given
