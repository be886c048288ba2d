"""Child processes, which end with labeler."""

from support import wait_for

from labeler.processes import Child

CHILD = """
import os, stat, time
from labeler.processes import exit_with_parent

exit_with_parent()
print("a pipe" if stat.S_ISFIFO(os.fstat(0).st_mode) else "no pipe")
time.sleep(60)
"""


def test_a_child_ends_with_its_parent_and_leaves_stdin_free(tmp_path, monkeypatch):
    """On Windows, numpy cannot load while a thread is reading a pipe on stdin."""
    (tmp_path / "waiting.py").write_text(CHILD)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    child = Child("waiting", log=tmp_path / "log")
    said, running = wait_for(child.last_line), child.exit_code is None
    child.stop()
    assert (said, running, child.exit_code) == ("no pipe", True, 1)
