import shutil
from contextlib import contextmanager
from urllib.parse import urlsplit

import httpx
import pytest
from annotator import LOGIN
from command import Command
from playwright.sync_api import sync_playwright
from rig import free_port

from labeler.studio.launcher import PrivateStudio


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
    for log in {command.log for command in started}:
        print(log.read_text())


@contextmanager
def running_studio(folder):
    studio = PrivateStudio(folder, free_port(), LOGIN, folder / "log")
    try:
        studio.wait_until_ready()
        yield studio
    finally:
        studio.stop()


@pytest.fixture(scope="session")
def unused_studio(tmp_path_factory):
    """A Label Studio's folder after its first start, which is the slow one."""
    folder = tmp_path_factory.mktemp("studio")
    with running_studio(folder):
        return folder


@pytest.fixture
def spare_studio(unused_studio, tmp_path):
    return shutil.copytree(unused_studio, tmp_path / "studio")


@pytest.fixture(scope="session")
def url(unused_studio, tmp_path_factory):
    """The address of a Label Studio that the team runs."""
    folder = shutil.copytree(unused_studio, tmp_path_factory.mktemp("team") / "studio")
    with running_studio(folder) as studio:
        yield studio.url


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
