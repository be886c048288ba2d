"""The secrets with which labeler and Label Studio call each other."""

import os
import secrets
from functools import partial
from typing import TYPE_CHECKING

from labeler.core.errors import LabelerError, StudioError
from labeler.pictures.fetch import PictureFetcher
from labeler.store.links import Link
from labeler.studio.address import running_at
from labeler.studio.credentials import Credentials
from labeler.studio.launcher import Login, PrivateStudio
from labeler.workspace import Workspace

if TYPE_CHECKING:
    from labeler.studio.client import StudioClient

TOKEN_VARIABLE = "LABEL_STUDIO_API_KEY"
_PRIVATE_EMAIL = "admin@labeler.localhost"


def open_client(workspace: Workspace, link: Link) -> StudioClient:
    return private_client(workspace) if link.private else team_client(workspace, link.url)


def private_client(workspace: Workspace) -> StudioClient:
    """It has a token of its own, so LABEL_STUDIO_API_KEY is never sent to it."""
    url = running_at(workspace.studio_folder)
    if url is None:
        raise StudioError("This project's Label Studio is not running. Start it: `labeler up`.")
    return _client(url, private_login(workspace).token)


def team_client(workspace: Workspace, url: str) -> StudioClient:
    return _client(url, team_token(workspace, url))


def _client(url: str, token: str) -> StudioClient:
    from labeler.studio.client import StudioClient  # the SDK is slow to load

    return StudioClient(url, token)


def picture_fetcher(workspace: Workspace) -> PictureFetcher:
    """One that can also get the pictures that were uploaded to the connected Label Studio."""
    return PictureFetcher(workspace, partial(open_client, workspace))


def team_token(workspace: Workspace, url: str) -> str:
    """The variable's token if it is set, or else the one that `connect` kept for this address."""
    token = os.environ.get(TOKEN_VARIABLE, "").strip() or workspace.secret(f"token {url}")
    if not token or not token.isascii() or not token.isprintable():
        raise LabelerError(
            f"Set {TOKEN_VARIABLE} to a token from Label Studio's Account & Settings page."
        )
    return token


def private_login(workspace: Workspace) -> Login:
    password = workspace.secret("studio_password", lambda: secrets.token_hex(10))
    token = workspace.secret("studio_token", lambda: secrets.token_hex(20))
    return Login(_PRIVATE_EMAIL, str(password), str(token))


def start_private(workspace: Workspace) -> PrivateStudio:
    """If its port is taken it moves to a free one, unless the settings ask for that very port."""
    server = workspace.settings.server
    ports = [server.studio_port] + ([] if "studio_port" in server.model_fields_set else [0])
    log = workspace.logs_folder / "studio.log"
    return PrivateStudio(workspace.studio_folder, ports, private_login(workspace), log)


def backend_credentials(workspace: Workspace) -> Credentials:
    return Credentials(str(workspace.secret("backend_password", lambda: secrets.token_hex(20))))
