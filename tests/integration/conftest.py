import shutil
from contextlib import closing

import httpx
import pytest
from annotator import LOGIN
from chromium import new_page, running_chromium
from command import Command
from studios import migrated_folder, running_studio

from labeler.studio.access import private_client
from labeler.sync.connect import connect_private
from labeler.workspace import Workspace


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


@pytest.fixture(scope="session")
def unused_studio():
    return migrated_folder()


@pytest.fixture
def spare_studio(unused_studio, tmp_path):
    return shutil.copytree(unused_studio, tmp_path / "studio")


@pytest.fixture(scope="session")
def shared_folder(unused_studio, tmp_path_factory):
    return shutil.copytree(unused_studio, tmp_path_factory.mktemp("team") / "studio")


@pytest.fixture(scope="session")
def url(shared_folder):
    """The address of a Label Studio that the team runs."""
    with running_studio(shared_folder) as studio:
        yield studio.url


@pytest.fixture
def as_private(url, shared_folder):
    """Make the shared Label Studio a project's private one, as if `up` had started it."""

    def connect(project):
        workspace = Workspace(project.folder)
        workspace.studio_folder.symlink_to(shared_folder)
        workspace.keep_secret("studio_token", LOGIN.token)
        with closing(private_client(workspace)) as client:
            return connect_private(workspace, client)

    return connect


@pytest.fixture(scope="session")
def personal_token(url):
    """A user can have only one."""
    headers = {"Authorization": f"Token {LOGIN.token}"}
    reply = httpx.post(f"{url}/api/token/", headers=headers, trust_env=False)
    return reply.raise_for_status().json()["token"]


@pytest.fixture(scope="module")
def browser_context(tmp_path_factory):
    with running_chromium(tmp_path_factory.getbasetemp() / "chromium") as context:
        context.clear_cookies()  # they may be of another Label Studio
        yield context


@pytest.fixture
def page(browser_context):
    """It stays logged in from one test to the next."""
    with new_page(browser_context) as opened:
        yield opened
