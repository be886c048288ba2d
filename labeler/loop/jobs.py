"""The loop's slow jobs. Each is a process of its own, so the backend and the loop never wait."""

import logging
import os
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path

from labeler.core.errors import LabelerError
from labeler.processes import Child, collect_garbage_seldom, exit_with_parent
from labeler.workspace import Workspace

logger = logging.getLogger(__name__)

_RETRY_SECONDS = 300
PROGRESS = "Progress: "


class BackgroundJob:
    """`module` runs it, by calling `run_as_job`. `name` is also its lock's and its log's."""

    def __init__(self, workspace: Workspace, name: str, module: str) -> None:
        self._workspace = workspace
        self._name = name
        self._module = module
        self._child: Child | None = None
        self._retry_at = 0.0
        self._last_progress = ""
        self.problem: str | None = None

    @property
    def busy(self) -> bool:
        """Here, or in a command beside the loop."""
        return self._child is not None or self._workspace.is_locked(self._name)

    @property
    def _is_resting(self) -> bool:
        return time.monotonic() < self._retry_at

    def _rest(self) -> None:
        self._retry_at = time.monotonic() + _RETRY_SECONDS

    def _start(self, environment: Mapping[str, str] | None = None) -> None:
        self._child = Child(
            self._module,
            str(self._workspace.folder),
            log=self._workspace.logs_folder / f"{self._name}.log",
            # Spinning threads would take the cores that Label Studio and scoring need.
            environment={"OMP_WAIT_POLICY": "PASSIVE", **os.environ, **(environment or {})},
        )

    def _succeeded(self) -> None:
        """Called once after each run that ended well."""

    def collect(self) -> bool:
        """Pass on the job's progress or outcome, and say whether it has just ended."""
        child = self._child
        if child is None:
            return False
        if child.exit_code is None:
            if (line := child.last_line()).startswith(PROGRESS) and line != self._last_progress:
                self._last_progress = line
                logger.info("%s: %s", self._name.capitalize(), line.removeprefix(PROGRESS))
            return False
        child.stop()
        self._child = self.problem = None
        if child.exit_code:
            reason = child.last_line() if child.exit_code > 0 else "It was killed."
            self.problem = f"The last {self._name} failed. {reason} Its log is {child.log}."
            self._rest()
        else:
            self._succeeded()
        return True

    def stop(self) -> None:
        if self._child is not None:
            self._child.stop()


def run_as_job(work: Callable[[Workspace], object]) -> None:
    exit_with_parent()
    collect_garbage_seldom()
    if hasattr(os, "nice"):
        os.nice(10)  # annotators come first
    try:
        work(Workspace(Path(sys.argv[1])))
    except LabelerError as error:
        sys.exit(str(error))
