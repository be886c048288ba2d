import os
import signal
import subprocess
import sys

from support import wait_for


class Command:
    """A long-running labeler command, with its output in a file."""

    def __init__(self, folder, arguments, environment):
        self.log = folder.with_suffix(".log")
        with self.log.open("wb") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-m", "labeler", "--project", folder, *arguments],
                stdout=log,
                stderr=subprocess.STDOUT,
                env=os.environ | environment,
            )

    def printed(self, label, seconds=300):
        """Wait for a line that starts with `label`, and return the rest of it."""

        def find():
            output = self.log.read_text()
            assert self.process.poll() is None, output
            lines = (x for x in output.splitlines() if x.startswith(f"{label}  "))
            return next(lines, "").removeprefix(label).strip()

        return wait_for(find, seconds)

    def interrupt(self):
        self.process.send_signal(signal.SIGINT)
        return self.process.wait(60)
