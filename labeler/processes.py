"""Child processes that never outlive labeler."""

import gc
import os
import subprocess
import sys
import threading
from collections.abc import Mapping
from pathlib import Path

_GRACE_SECONDS = 10
_OBJECTS_BETWEEN_COLLECTIONS = 50_000


class Child:
    """A Python module run as a process. It must call `exit_with_parent` first."""

    def __init__(
        self, module: str, *arguments: str, log: Path, environment: Mapping[str, str] | None = None
    ) -> None:
        self.log = log
        log.parent.mkdir(exist_ok=True)
        with log.open("wb") as output:
            self._process = subprocess.Popen(
                # -P keeps files in the user's working folder from shadowing modules.
                [sys.executable, "-P", "-u", "-m", module, *arguments],
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=subprocess.STDOUT,
                env=environment,
                # Out of reach of the terminal's Ctrl-C, so that we decide the order of stopping.
                start_new_session=True,
            )

    @property
    def exit_code(self) -> int | None:
        return self._process.poll()

    def last_line(self) -> str:
        return self.log.read_text("utf-8", "replace").strip().rpartition("\n")[2]

    def stop(self) -> None:
        try:
            self._process.communicate(timeout=_GRACE_SECONDS)  # closes the pipe that it watches
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()


def collect_garbage_seldom() -> None:
    """For our own processes. Python's habit costs a seventh of loading torch, or a large file."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)


def exit_with_parent() -> None:
    """End this process when its input pipe closes, as it does even if the parent is killed."""
    # The pipe is moved off stdin. On Windows, loading numpy inspects stdin, and would wait for
    # ever behind a thread that is reading it.
    pipe = os.dup(0)
    with open(os.devnull) as nothing:  # noqa: PTH123
        os.dup2(nothing.fileno(), 0)

    def watch() -> None:
        os.read(pipe, 1)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
