"""Where a project's private Label Studio is answering, if it is running.

The address of its last run cannot be trusted, since another program may have that port by now.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

LOOPBACK = "127.0.0.1"


@contextmanager
def announcing(folder: Path, url: str) -> Iterator[None]:
    """The system releases the lock when the process dies, however that happens."""
    (folder / "address").write_text(url)
    with FileLock(folder / "address.lock"):
        yield


def running_at(folder: Path) -> str | None:
    if not (folder / "address").exists():
        return None
    # One asker at a time, or a second would take the first one's brief hold for Label Studio's.
    with FileLock(folder / "asking.lock"):
        try:
            with FileLock(folder / "address.lock", blocking=False):
                return None
        except Timeout:
            return (folder / "address").read_text()
