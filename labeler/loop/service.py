"""Running the ML backend and the loop until told to stop, and a private Label Studio if needed."""

import importlib
import logging
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, replace
from itertools import count

import httpx

from labeler.backends.hub import announce_downloads, models_of_loop
from labeler.core.errors import LabelerError, StudioError
from labeler.core.progress import Progress
from labeler.loop.backend import ProjectBackend
from labeler.loop.turn import Loop
from labeler.models.language import record_language
from labeler.models.scoring import Scorer
from labeler.models.versions import serving_version
from labeler.report.status import RunState, save_run_state
from labeler.store import posts
from labeler.store.links import Link
from labeler.store.models import TEACHERS
from labeler.store.schemes import SchemeChangedError, recorded_scheme
from labeler.studio import access
from labeler.studio.address import LOOPBACK
from labeler.studio.client import StudioClient
from labeler.studio.launcher import Login
from labeler.studio.server import create_app, listen, serving
from labeler.sync import connect
from labeler.sync.pull import pull
from labeler.workspace import Workspace

logger = logging.getLogger(__name__)

_REGISTRATION_ADVICE = (
    "Labels and the queue still sync by polling. For Start Training and instant updates, set "
    "server.public_url to an address that Label Studio can reach and does not block. Its host "
    "needs a dot, as in http://labeler.internal:9090."
)


@dataclass(frozen=True, slots=True)
class Ready:
    """Where annotators go, once there is a queue for them."""

    page: str
    backend_url: str
    login: Login | None
    """Of the private Label Studio."""


def run(
    workspace: Workspace,
    on_ready: Callable[[Ready], None],
    stop: threading.Event,
    progress: Progress,
) -> None:
    """The screen and the models follow from the scheme, so all starts afresh when that changes."""
    with workspace.only_loop():
        while _run_until_scheme_changes(workspace, on_ready, stop, progress):
            logger.info("The scheme has changed, so labeler restarts. Then reload Label Studio.")
            workspace.reopen()
            on_ready = _ready_again


def _ready_again(ready: Ready) -> None:
    logger.info("The new scheme is in use at %s", ready.page)


def _run_until_scheme_changes(
    workspace: Workspace,
    on_ready: Callable[[Ready], None],
    stop: threading.Event,
    progress: Progress,
) -> bool:
    """False if it was stopped. Whatever starts here stops on the way out, in reverse order."""
    scheme = workspace.settings.scheme.value
    with ExitStack() as stack:
        with workspace.database.read() as connection:
            has_pictures, had_posts = posts.has_pictures(connection), posts.has_posts(connection)
        announce_downloads(models_of_loop(workspace.settings, has_pictures=has_pictures))
        link = connect.stored_link(workspace)
        private = link is None or link.private
        listener, backend_url = _backend_socket(workspace, private)
        stack.enter_context(listener)
        scorer = Scorer(workspace)
        loop = Loop(workspace, scorer, progress)
        for job in loop.jobs:
            stack.callback(job.stop)

        studio = None
        if link is None or link.private:
            is_first = not workspace.studio_folder.exists()
            studio = access.start_private(workspace)
            stack.callback(studio.stop)
            logger.info(
                "Starting Label Studio.%s", " Its first start can take a minute." * is_first
            )
            loop.retrain_job.start_if_due()  # it has no need to wait for Label Studio
            _load_model_code(workspace, scorer, has_pictures=has_pictures)
            studio.wait_until_ready()
            client = stack.enter_context(closing(access.private_client(workspace)))
            link = connect.connect_private(workspace, client)
            stack.callback(_last_pull, workspace, client)
        else:
            client = stack.enter_context(closing(access.open_client(workspace, link)))
            _load_model_code(workspace, scorer, has_pictures=has_pictures)

        credentials = access.backend_credentials(workspace)
        app = create_app(ProjectBackend(workspace, scorer, loop.wake), credentials)
        stack.enter_context(serving(app, listener))

        state = RunState(link.url, link.page, backend_url)
        for turn in _turns(workspace, loop, client, link, state, stop):
            if turn == 0:
                on_ready(Ready(link.page, backend_url, studio.login if studio else None))
            if studio is not None:
                studio.check_running()
            with suppress(LabelerError):  # the database is down, which the turn has reported
                if not had_posts:  # the first may come through Label Studio
                    record_language(workspace)
                with workspace.database.read() as connection:
                    if recorded_scheme(connection) != scheme:
                        return not stop.is_set()
    return False


def _turns(
    workspace: Workspace,
    loop: Loop,
    client: StudioClient,
    link: Link,
    state: RunState,
    stop: threading.Event,
) -> Iterator[int]:
    """Turn the loop, yielding after each turn. A failure is reported once, and tried again."""
    credentials = access.backend_credentials(workspace)
    registered = False
    for turn in count():
        problems = []
        try:
            if not registered:
                client.register_backend(link.project_id, state.backend_url, credentials)
                registered = True
        except StudioError as error:
            # The turn meets, and reports, an unreachable server, a bad token or a lost project.
            if error.status not in (None, httpx.codes.UNAUTHORIZED, httpx.codes.NOT_FOUND):
                problems.append(f"{error} {_REGISTRATION_ADVICE}")
        try:
            loop.turn(client)
        except SchemeChangedError:
            pass  # the caller restarts
        except LabelerError as error:
            problems.append(str(error))
        except Exception as error:  # annotators are at work, and Label Studio keeps their labels
            problems.append(f"The loop failed unexpectedly: {error!r}")
            if problems[-1] not in state.problems:
                logger.exception("Please report this.")
        problems += (job.problem for job in loop.jobs if job.problem)
        for problem in problems:
            if problem not in state.problems:
                logger.warning("%s", problem)
        state = replace(state, problems=problems)
        with suppress(LabelerError):  # a full disk, which the turn has met and `status` checks
            save_run_state(workspace, state)
        yield turn
        loop.wait(stop)
        if stop.is_set():
            return


def _backend_socket(workspace: Workspace, private: bool) -> tuple[socket.socket, str]:
    """Return the bound socket, and the address at which Label Studio reaches it."""
    server = workspace.settings.server
    host, public_url = (LOOPBACK, "") if private else (server.host, server.public_url)
    insist = bool(public_url) or "port" in server.model_fields_set
    listener = listen(host, server.port, setting="server.port", insist=insist)
    reachable = {"0.0.0.0": LOOPBACK, "::": "::1"}.get(host, host)
    url = httpx.URL(scheme="http", host=reachable, port=listener.getsockname()[1])
    return listener, public_url.rstrip("/") or str(url)


def _load_model_code(workspace: Workspace, scorer: Scorer, *, has_pictures: bool) -> None:
    """Before serving, since loading torch stalls every thread past Label Studio's one second.

    Most GMPs read texts without it, and then the start is spared its ten seconds.
    """
    modules = ["vision", "vlm"] if has_pictures else []
    if (version := serving_version(workspace)) == TEACHERS:
        modules.append("teachers.panel")
    elif version is not None:
        with suppress(Exception):  # the first turn reports it, and labels still sync
            scorer.load(version)
    for module in modules:
        importlib.import_module(f"labeler.backends.{module}")


def _last_pull(workspace: Workspace, client: StudioClient) -> None:
    """So that an export right after Ctrl-C has the last label. Failing that, the next run does."""
    with suppress(LabelerError), workspace.exclusive("sync"):
        pull(workspace, connect.look_up(workspace, client), everything=False)
