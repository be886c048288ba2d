"""The secrets with which labeler and Label Studio call each other."""

import os
import secrets
from functools import partial
from typing import TYPE_CHECKING

from labeler.core.errors import LabelerError
from labeler.pictures.fetch import PictureFetcher
from labeler.store.links import Link
from labeler.studio.credentials import Credentials
from labeler.studio.launcher import Login
from labeler.workspace import Workspace

if TYPE_CHECKING:
    from labeler.studio.client import StudioClient

TOKEN_VARIABLE = "LABEL_STUDIO_API_KEY"
_PRIVATE_EMAIL = "admin@labeler.localhost"


def open_client(workspace: Workspace, link: Link) -> "StudioClient":
    from labeler.studio.client import StudioClient  # the SDK is slow to load

    if link.private:
        return StudioClient(link.url, private_login(workspace).token)
    return StudioClient(link.url, team_token(workspace, link.url))


def picture_fetcher(workspace: Workspace) -> PictureFetcher:
    """One that can also get the pictures that were uploaded to the connected Label Studio."""
    return PictureFetcher(workspace, partial(open_client, workspace))


def team_token(workspace: Workspace, url: str) -> str:
    # Kept by address, so that one Label Studio's token is never sent to another.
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


def backend_credentials(workspace: Workspace) -> Credentials:
    return Credentials(str(workspace.secret("backend_password", lambda: secrets.token_hex(20))))
