"""Starting real Label Studios for the tests."""

import shutil
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path

from annotator import LOGIN
from filelock import FileLock

from labeler.core.posts import digest
from labeler.studio.launcher import PrivateStudio

CACHE = Path.home() / ".cache" / "labeler-tests"


@contextmanager
def running_studio(folder, port=0):
    studio = PrivateStudio(folder, [port], LOGIN, folder / "log")
    try:
        studio.wait_until_ready()
        yield studio
    finally:
        studio.stop()


def migrated_folder(release=None, running=running_studio):
    """A Label Studio's folder after its first start, which is so slow that it is kept for reuse."""
    login = digest(LOGIN.email, LOGIN.password, LOGIN.token)
    folder = CACHE / f"studio-{release or version('label-studio')}-{login}"
    with FileLock(f"{folder}.lock"):
        if not folder.exists():
            partial = Path(f"{folder}.partial")
            shutil.rmtree(partial, ignore_errors=True)
            with running(partial):
                pass
            partial.rename(folder)
    return folder
