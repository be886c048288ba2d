"""The loop's retrain, in a process of its own so that the backend keeps answering."""

import logging
import os
import sys
import time
from pathlib import Path

from labeler.errors import LabelerError
from labeler.loop.retraining import Recipe, retrain
from labeler.loop.status import labels_since_training
from labeler.loop.workspace import Workspace
from labeler.posts import Role
from labeler.processes import Child, exit_with_parent
from labeler.store import models, posts

logger = logging.getLogger("labeler.loop.trainer")

_RETRY_SECONDS = 300
_PROGRESS = "Retrain:"
_reported: set[tuple[str, int]] = set()


class Trainer:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._child: Child | None = None
        self._retry_at = 0.0
        self._last_progress = ""
        self.requested = False
        self.problem: str | None = None

    @property
    def running(self) -> bool:
        return self._child is not None

    def start_if_due(self) -> None:
        if self.running or self._workspace.is_locked("retrain"):
            return
        with self._workspace.database.read() as connection:
            enough = (
                labels_since_training(connection) >= self._workspace.settings.loop.retrain_every
            )
        if self.requested or (enough and time.monotonic() >= self._retry_at):
            self.requested = False
            logger.info("Retraining in the background.")
            self._child = Child(
                __name__,
                str(self._workspace.folder),
                log=self._workspace.logs_folder / "retrain.log",
                # Spinning threads would take the cores that Label Studio and scoring need.
                environment={"OMP_WAIT_POLICY": "PASSIVE", **os.environ},
            )

    def collect(self) -> bool:
        """Pass on the retrain's progress or outcome, and say whether it has just ended."""
        child = self._child
        if child is None:
            return False
        if child.exit_code is None:
            if (line := child.last_line()).startswith(_PROGRESS) and line != self._last_progress:
                self._last_progress = line
                logger.info("%s", line)
            return False
        child.stop()
        self._child = self.problem = None
        if child.exit_code:
            reason = child.last_line() if child.exit_code > 0 else "It was killed."
            self.problem = f"The last retrain failed. {reason} Its log is {child.log}."
            self._retry_at = time.monotonic() + _RETRY_SECONDS
        else:
            with self._workspace.database.read() as connection:
                model = models.list_models(connection)[-1]
            outcome = "now serves" if model.active else "did worse on dev, so it does not serve"
            logger.info("%s, trained on %d labels, %s.", model.name, model.labels, outcome)
        return True

    def stop(self) -> None:
        if self._child is not None:
            self._child.stop()


def due_recipe(workspace: Workspace) -> Recipe:
    """A full retrain each time that the labels have doubled, and quick ones in between."""
    with workspace.database.read() as connection:
        taught = [each.labels for each in models.list_models(connection) if each.recipe != "quick"]
        labels = posts.count_labelled(connection, Role.TRAIN)
    return "quick" if labels < 2 * max(taught, default=0) else "full"


def _print_progress(activity: str, done: int, total: int | None) -> None:
    if total and 0 < done < total and (activity, quarter := 4 * done // total) not in _reported:
        _reported.add((activity, quarter))
        print(f"{_PROGRESS} {activity}, {done:,} of {total:,}.")


if __name__ == "__main__":
    exit_with_parent()
    if hasattr(os, "nice"):
        os.nice(10)  # annotators come first
    try:
        opened = Workspace(Path(sys.argv[1]))
        # Every label, since a full few-shot set would leave the loop nothing new to learn from.
        retrain(
            opened, recipe=due_recipe(opened), use_all=True, by_loop=True, progress=_print_progress
        )
    except LabelerError as error:
        sys.exit(str(error))
