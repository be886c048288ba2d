import os
import shutil
import signal
import subprocess
import sys
from urllib.parse import urlsplit

import httpx
import pytest
from annotator import LOGIN
from playwright.sync_api import sync_playwright
from support import wait_for

from labeler.studio.launcher import LOOPBACK, PrivateStudio
from labeler.studio.server import listen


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


@pytest.fixture
def start():
    started = []

    def start_command(folder, *arguments, **environment):
        started.append(Command(folder, arguments, environment))
        return started[-1]

    yield start_command
    for command in started:
        command.process.kill()
        command.process.wait()
        print(command.log.read_text())


@pytest.fixture(scope="session")
def url(tmp_path_factory):
    """The address of a Label Studio that the team runs."""
    folder = tmp_path_factory.mktemp("studio")
    with listen(LOOPBACK, 0, setting="port", insist=True) as probe:
        port = probe.getsockname()[1]
    studio = PrivateStudio(folder, port, LOGIN, folder / "log")
    try:
        studio.wait_until_ready()
        yield studio.url
    finally:
        studio.stop()


@pytest.fixture(scope="session")
def personal_token(url):
    """A user can have only one."""
    headers = {"Authorization": f"Token {LOGIN.token}"}
    reply = httpx.post(f"{url}/api/token/", headers=headers, trust_env=False)
    return reply.raise_for_status().json()["token"]


@pytest.fixture
def page():
    """A Chromium page that can reach nothing but loopback."""

    def only_loopback(route):
        url = urlsplit(route.request.url)
        if url.hostname == "127.0.0.1" and not url.path.startswith("/heidi-tips"):
            route.continue_()
        else:
            route.abort()

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        context = browser.new_context(viewport={"width": 1360, "height": 700})
        context.route("**/*", only_loopback)
        context.set_default_timeout(30_000)
        yield context.new_page()
        browser.close()
