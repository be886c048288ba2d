"""Keeping the labelling config that labeler made up to date. One that was edited is left alone."""

import logging
from functools import cache
from http import HTTPStatus
from itertools import islice

import regex

from labeler.core.errors import StudioError
from labeler.store import posts
from labeler.studio.client import StudioClient, StudioProject
from labeler.studio.gaps import what_to_add
from labeler.studio.layout import Layout
from labeler.templates import is_unedited, labelling_config
from labeler.workspace import Workspace

logger = logging.getLogger(__name__)

_SAMPLED_POSTS = 100
_UNSPACED = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]")


def with_current_config(
    workspace: Workspace, client: StudioClient, project: StudioProject
) -> StudioProject:
    """Its tags keep their names in every release and scheme, so earlier annotations still open."""
    task = workspace.settings.labelling
    if not is_unedited(project.label_config, task):
        return project
    wanted = labelling_config(task, by_word=_has_spaces(workspace))
    if wanted == project.label_config:
        return project
    try:
        client.set_config(project.id, wanted)
    except StudioError as error:
        if error.status != HTTPStatus.BAD_REQUEST:  # as when an annotation has some other tag
            raise
        _warn_once(f"{error} Annotators keep the screen that they have.")
        return project
    return client.project(project.id)


def _has_spaces(workspace: Workspace) -> bool:
    """Whether most posts are in a script that parts its words."""
    with workspace.database.read() as connection:
        first = islice(posts.all_posts(connection, labelled_only=False), _SAMPLED_POSTS)
        texts = [each.text for each in first]
    return 2 * sum(bool(_UNSPACED.search(text)) for text in texts) <= len(texts)


def warn_if_lacking(layout: Layout) -> None:
    if advice := what_to_add(layout):
        _warn_once(
            "Annotators cannot choose all of the scheme, as labeler does not change a labelling "
            f"config that you wrote or edited. Under Settings in Label Studio, add {advice}."
        )


@cache
def _warn_once(message: str) -> None:
    logger.warning("%s", message)
