"""Labelled posts that go before an annotator again: for a review, or for a second label."""

from typing import NamedTuple

from sqlalchemy import Connection

from labeler.core.posts import Post, digest
from labeler.core.predictions import PredictedAspect, Prediction
from labeler.core.tasks import Task
from labeler.settings import Settings
from labeler.store import links, posts, predictions, reviews
from labeler.store.links import KnownTask, Link

_SECOND_LABEL = "A second opinion, to measure agreement, so nothing is marked for you."
_MOST_DOUBLES = 50


class SecondLook(NamedTuple):
    post_id: str
    reason: str
    task: KnownTask | None
    """None for a review whose task is yet to be made."""
    review_id: int | None = None
    marked: Prediction | None = None


def second_looks(connection: Connection, settings: Settings, link: Link) -> list[SecondLook]:
    """Reviews first. Each is a new task, so that even a lone annotator gets it."""
    waiting = reviews.open_reviews(connection)
    # A post whose label was withdrawn is in the ordinary queue again.
    unlabelled = predictions.open_post_ids(connection, (each.post_id for each in waiting))
    waiting = [each for each in waiting if each.post_id not in unlabelled][: settings.queue.head]
    copies = links.tasks_by_review(connection, link, (each.id for each in waiting))
    found = posts.posts_by_id(connection, (each.post_id for each in waiting))
    looks = [
        SecondLook(
            x.post_id, x.reason, copies.get(x.id), x.id, _as_marks(found[x.post_id], settings.task)
        )
        for x in waiting
    ]
    if share := settings.queue.double_share:
        once = links.labelled_once(connection, link)
        chosen = [x for x in once if x not in found and _draw(x) < share][:_MOST_DOUBLES]
        tasks = links.tasks_by_post(connection, link, chosen)
        looks += [SecondLook(post_id, _SECOND_LABEL, tasks[post_id]) for post_id in chosen]
    return looks


def _draw(post_id: str) -> float:
    """From 0 up to 1, and always the same for a post."""
    return int(digest("double", post_id)[:8], 16) / 16**8


def _as_marks(post: Post, task: Task) -> Prediction | None:
    if post.aspects is None:
        return None
    return Prediction(
        tuple(
            PredictedAspect(*aspect.span, {x: float(x is aspect.sentiment) for x in task.labels})
            for aspect in post.aspects
        )
    )
