"""The loop's retrain."""

import logging

from labeler.loop.jobs import PROGRESS, BackgroundJob, run_as_job
from labeler.models.retrain import retrain
from labeler.models.versions import due_recipe, is_retrain_due
from labeler.store import models
from labeler.workspace import Workspace

logger = logging.getLogger("labeler.loop.retrain_job")  # __name__ is __main__ in the child

_reported: set[tuple[str, int]] = set()


class RetrainJob(BackgroundJob):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace, "retrain", __name__)
        self.requested = False

    def start_if_due(self) -> None:
        if self.busy:
            return
        if self.requested or (not self._is_resting and is_retrain_due(self._workspace)):
            self.requested = False
            logger.info("Retraining in the background.")
            self._start()

    def _succeeded(self) -> None:
        with self._workspace.database.read() as connection:
            model = models.list_models(connection)[-1]
        outcome = "now serves" if model.active else "did worse on dev, so it does not serve"
        logger.info("%s, trained on %d labels, %s.", model.name, model.labels, outcome)


def _print_progress(activity: str, done: int, total: int | None) -> None:
    if total and 0 < done < total and (activity, quarter := 4 * done // total) not in _reported:
        _reported.add((activity, quarter))
        print(f"{PROGRESS}{activity}, {done:,} of {total:,}.")


def _retrain(workspace: Workspace) -> None:
    # Every label, since a full few-shot set would leave the loop nothing new to learn from.
    recipe = due_recipe(workspace)
    retrain(workspace, recipe=recipe, use_all=True, by_loop=True, progress=_print_progress)


if __name__ == "__main__":
    run_as_job(_retrain)
