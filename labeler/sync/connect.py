"""Tying the project to a Label Studio project: a new one, or one that exists."""

import logging
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass

import httpx

from labeler.core.errors import LabelerError, StudioError
from labeler.store import links
from labeler.store.links import Link
from labeler.studio.access import team_client, team_token
from labeler.studio.client import COMMUNITY, StudioClient, StudioProject
from labeler.studio.gaps import check_has_labels, scheme_offer
from labeler.studio.launcher import pictures_folder
from labeler.studio.layout import Layout, read_layout
from labeler.sync.config import warn_if_lacking, with_current_config
from labeler.sync.revisions import read_again
from labeler.templates import is_unedited, labelling_config
from labeler.workspace import Workspace

logger = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Remote:
    """The connected project as it is at this moment."""

    client: StudioClient
    link: Link
    project: StudioProject
    layout: Layout


def look_up(workspace: Workspace, client: StudioClient) -> Remote:
    """A config of ours is first brought up to date, so that it can be read by today's scheme."""
    link = connected_link(workspace)
    project = _same_project(client, link)
    if project is None:
        raise StudioError(
            f"Label Studio at {link.url} no longer has our project {link.project_id}. "
            f"Your labels are safe. Run `labeler {'up' if link.private else 'connect'}` again."
        )
    project = with_current_config(workspace, client, project)
    layout = read_layout(project.label_config, workspace.settings.labelling, link.label_names)
    check_has_labels(layout, all_of_them=False)
    warn_if_lacking(layout)
    return Remote(client, link, project, layout)


def connected_link(workspace: Workspace) -> Link:
    link = stored_link(workspace)
    if link is None:
        raise LabelerError(
            "This project has no Label Studio yet. Run `labeler up` for a private one, "
            "or `labeler connect --url URL` for your own."
        )
    return link


def stored_link(workspace: Workspace) -> Link | None:
    with workspace.database.read() as connection:
        return links.active_link(connection)


def connect_team(
    workspace: Workspace, url: str, project_id: int | None, label_names: Mapping[str, str]
) -> Link:
    """Adopt a project in the team's Label Studio or, with no id, make one if we have none there."""
    url = _base_url(url)
    workspace.settings.labelling.scheme.labels_named(label_names)
    previous = stored_link(workspace)
    with closing(team_client(workspace, url)) as client:
        # Other editions import tasks in the background, and so cannot say which ids they got.
        if (edition := client.edition()) != COMMUNITY:
            raise LabelerError(
                f"Label Studio at {url} is the {edition} edition, and labeler works only with the "
                "Community edition. Nothing was changed there. Export your project as JSON, "
                "and run `labeler up FILE` to go on in a private Label Studio."
            )
        project = (
            _own_project(workspace, client) if project_id is None else client.project(project_id)
        )
        is_same = previous and previous.project_created_at == project.created_at
        if is_same:
            project = with_current_config(workspace, client, project)
    names = dict(label_names or (previous.label_names if previous and is_same else {}))
    layout = read_layout(project.label_config, workspace.settings.labelling, names)
    check_has_labels(layout, all_of_them=not is_same)
    if not is_same:
        _offer_other_names(layout, project)
    workspace.keep_secret(f"token {url}", team_token(workspace, url))
    with workspace.exclusive("sync"), workspace.database.write() as connection:
        link = links.activate_link(
            connection, project.id, project.created_at, url=url, private=False, label_names=names
        )
        if label_names:  # they may correct earlier ones, under which labels were read and suggested
            read_again(connection, link, layout)
            links.forget_ranking(connection, link)
    return link


def _offer_other_names(layout: Layout, project: StudioProject) -> None:
    if not (advice := scheme_offer(layout)):
        return
    message = "The Label Studio project has labels or categories that the scheme lacks"
    if is_unedited(project.label_config, layout.task):  # we would take them off its screen
        raise LabelerError(f"{message}. {advice}")
    logger.warning("%s, so answers with them cannot be used in full. %s", message, advice)


def connect_private(workspace: Workspace, client: StudioClient) -> Link:
    project = _own_project(workspace, client)
    client.serve_local_folder(project.id, str(pictures_folder(workspace.studio_folder).resolve()))
    with workspace.database.write() as connection:
        identity = project.id, project.created_at
        return links.activate_link(connection, *identity, url=client.url, private=True)


def _base_url(url: str) -> str:
    try:
        parsed = httpx.URL(url.strip())
    except httpx.InvalidURL:
        parsed = httpx.URL()
    if parsed.scheme not in ("http", "https") or not parsed.host or parsed.userinfo:
        raise LabelerError("--url must be Label Studio's address, such as http://localhost:8080.")
    # People paste the address of the page that they are on.
    return str(parsed.copy_with(query=None, fragment=None)).partition("/projects")[0].rstrip("/")


def _own_project(workspace: Workspace, client: StudioClient) -> StudioProject:
    link = stored_link(workspace)
    return (link and _same_project(client, link)) or client.create_project(
        f"Aspect sentiment: {workspace.folder.name}"[:50],
        labelling_config(workspace.settings.labelling),
    )


def _same_project(client: StudioClient, link: Link) -> StudioProject | None:
    try:
        project = client.project(link.project_id)
    except StudioError as error:
        if error.status == httpx.codes.NOT_FOUND:
            return None
        raise
    return project if project.created_at == link.project_created_at else None
