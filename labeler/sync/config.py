"""Keeping the labelling config that labeler made up to date. One that was edited is left alone."""

import logging
from functools import cache
from http import HTTPStatus
from itertools import islice

import regex

from labeler.core.errors import StudioError
from labeler.store import posts
from labeler.sync.connect import Remote, look_up
from labeler.templates import is_unedited, labelling_config
from labeler.workspace import Workspace

logger = logging.getLogger(__name__)

_SAMPLED_POSTS = 100
_UNSPACED = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]")


def with_current_config(workspace: Workspace, remote: Remote) -> Remote:
    """Its tags keep their names in every release, so earlier annotations open as they did."""
    task, config = workspace.settings.labelling, remote.project.label_config
    if not is_unedited(config, task):
        return remote
    with workspace.database.read() as connection:
        first = islice(posts.all_posts(connection, labelled_only=False), _SAMPLED_POSTS)
        texts = [each.text for each in first]
    unspaced = sum(bool(_UNSPACED.search(text)) for text in texts)
    wanted = labelling_config(task, by_word=2 * unspaced <= len(texts))
    if wanted == config:
        return remote
    try:
        remote.client.set_config(remote.link.project_id, wanted)
    except StudioError as error:
        if error.status != HTTPStatus.BAD_REQUEST:  # as when an annotation has some other label
            raise
        _warn_once(f"{error} Annotators keep the screen that they have.")
        return remote
    return look_up(workspace, remote.client)


@cache
def _warn_once(message: str) -> None:
    logger.warning("%s", message)
