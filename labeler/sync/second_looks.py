"""Annotated posts that go before an annotator again: to be put right, reviewed or labelled anew."""

import logging
from contextlib import closing, suppress
from datetime import UTC, datetime, timedelta

from sqlalchemy import Connection

from labeler.core.errors import LabelerError
from labeler.core.posts import digest
from labeler.core.studio_results import REASON_KEY
from labeler.settings import QueueSettings
from labeler.store import links, posts, predictions, reviews
from labeler.studio.access import open_client
from labeler.studio.payloads import label_result, prediction_result, result_as_left
from labeler.sync.connect import Remote, connected_link, look_up
from labeler.sync.places import Place
from labeler.workspace import Workspace

logger = logging.getLogger(__name__)

_SECOND_LABEL = "A second opinion, to measure agreement, so it comes with no suggestion."
_MOST_DOUBLES = 50
_RECENT = timedelta(days=7)
"""An older invalid annotation is left to `review`, since its annotator may be long gone."""


def second_looks(connection: Connection, settings: QueueSettings, remote: Remote) -> list[Place]:
    """A review makes other looks at its post needless, unless its own answer has to go back."""
    reviewed = {each.post.id: each for each in _reviews(connection, remote)[: settings.head]}
    returned = [x for x in _returns(connection, remote) if x.review_id or x.post.id not in reviewed]
    doubled = [x for x in _doubles(connection, remote, settings) if x.post.id not in reviewed]
    for each in returned:
        reviewed.pop(each.post.id, None)
    return [*returned[: settings.head], *reviewed.values(), *doubled]


def warn_if_unexplained(workspace: Workspace) -> None:
    """An adopted project may have nowhere to say why a post has come back."""
    with (
        suppress(LabelerError),
        closing(open_client(workspace, connected_link(workspace))) as client,
    ):
        if not look_up(workspace, client).layout.shows_reason:
            logger.warning(
                "Annotators will get these posts again without being told why. To tell them, add "
                '<Header value="$%s"/> to the labelling config, under Settings in Label Studio.',
                REASON_KEY,
            )


def _returns(connection: Connection, remote: Remote) -> list[Place]:
    """Label Studio accepts any Submit, so one that is no label goes back to its annotator."""
    layout, link = remote.layout, remote.link
    if not layout.shows_reason:  # they would get the same post again, and never learn why
        return []
    invalid = reviews.uncorrected(connection, link.id, datetime.now(UTC) - _RECENT)
    found = posts.posts_by_id(connection, (each.post_id for each in invalid))
    tasks = links.tasks_by_id(connection, link, (each.task_id for each in invalid))
    return [
        Place(
            post,
            f"Your answer is not a label yet: {each.problem}. "
            "Please put that right, and submit again.",
            result_as_left(layout, post, each.result),
            review_id=tasks[each.task_id].review_id,
            returned_to=each.annotator,
        )
        for each in invalid
        if each.task_id in tasks and (post := found.get(each.post_id))
    ]


def _reviews(connection: Connection, remote: Remote) -> list[Place]:
    waiting = reviews.open_reviews(connection)
    # A post whose label was withdrawn is in the ordinary queue again.
    unlabelled = predictions.open_post_ids(connection, (each.post_id for each in waiting))
    found = posts.posts_by_id(connection, {each.post_id for each in waiting} - unlabelled)
    return [
        Place(post, each.reason, label_result(remote.layout, post), review_id=each.id)
        for each in waiting
        if (post := found.get(each.post_id))
    ]


def _doubles(connection: Connection, remote: Remote, settings: QueueSettings) -> list[Place]:
    once = links.labelled_once(connection, remote.link) if settings.double_share else []
    chosen = [x for x in once if _draw(x) < settings.double_share][:_MOST_DOUBLES]
    return [
        Place(post, _SECOND_LABEL, prediction_result(remote.layout, post, None), annotators=2)
        for post in posts.posts_by_id(connection, chosen).values()
    ]


def _draw(post_id: str) -> float:
    """From 0 up to 1, and always the same for a post."""
    return int(digest("double", post_id)[:8], 16) / 16**8
