"""Starting real Label Studios for the tests."""

import os
import shutil
import subprocess
from contextlib import contextmanager, suppress
from importlib.metadata import version
from pathlib import Path

import httpx
from annotator import LOGIN
from filelock import FileLock
from rig import free_port
from support import wait_for

from labeler.core.posts import digest
from labeler.studio.address import LOOPBACK
from labeler.studio.launcher import PrivateStudio, pictures_folder, private_options

CACHE = Path.home() / ".cache" / "labeler-tests"
OLD_RELEASE = "1.22.0"
_INSTALLED_BY_MAKE = Path(__file__).parents[2] / ".venv-old-studio" / "bin" / "label-studio"
OLD_STUDIO = Path(os.environ.get("OLD_LABEL_STUDIO", _INSTALLED_BY_MAKE))


@contextmanager
def running_studio(folder, port=0):
    studio = PrivateStudio(folder, [port], LOGIN, folder / "log")
    try:
        studio.wait_until_ready()
        yield studio
    finally:
        studio.stop()


@contextmanager
def running_old_studio(folder, path):
    """Yield its own address. A proxy has to take `path` off the requests, as in a real set-up."""
    port = free_port()
    url = f"http://{LOOPBACK}:{port}"
    options = private_options(folder, LOGIN) | {"HOST": url + path}
    command = [OLD_STUDIO.with_name("python"), "-P", Path(__file__).with_name("old_studio.py")]
    command += ["start", "--no-browser", "--internal-host", LOOPBACK, "--port", str(port)]
    environment = os.environ | {f"LABEL_STUDIO_{name}": x for name, x in options.items()}
    environment["DJANGO_SETTINGS_MODULE"] = "label_studio.core.settings.label_studio"
    pictures_folder(folder).mkdir(parents=True, exist_ok=True)

    def answers():
        assert process.poll() is None, (folder / "log").read_text()
        with suppress(httpx.HTTPError):
            return httpx.get(f"{url}/health", trust_env=False).is_success

    with (folder / "log").open("wb") as log:
        process = subprocess.Popen(command, env=environment, stdout=log, stderr=log)
    try:
        wait_for(answers, 600)
        yield url
    finally:
        process.kill()
        process.wait()


def migrated_folder():
    """A Label Studio's folder after its first start, which is so slow that it is kept for reuse."""
    login = digest(LOGIN.email, LOGIN.password, LOGIN.token)
    folder = CACHE / f"studio-{version('label-studio')}-{login}"
    with FileLock(f"{folder}.lock"):
        if not folder.exists():
            partial = Path(f"{folder}.partial")
            shutil.rmtree(partial, ignore_errors=True)
            with running_studio(partial):
                pass
            partial.rename(folder)
    return folder
