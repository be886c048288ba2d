"""Keeping the stored predictions for the pool up to date."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from labeler.core.posts import Post
from labeler.core.predictions import Prediction
from labeler.core.progress import Progress, silent
from labeler.models.scoring import Scorer
from labeler.store import links, posts, predictions
from labeler.store.database import chunks
from labeler.store.models import TEACHERS
from labeler.store.predictions import stage_of
from labeler.workspace import Workspace

_TEACHERS_CHUNK_POSTS = 32
_FRONT_POSTS = 12
_SAMPLE_POSTS = 1000


class Backlog(NamedTuple):
    """The posts that the teachers have yet to score, or to score again, by urgency.

    The teachers are slow and change with each label, so they never score the whole of a large pool.
    """

    front: list[str]
    """Those that annotators will get next."""
    head: list[str]
    """The others that Label Studio has, and enough random ones to fill the next ranking."""
    rest: list[str]
    """More random ones, up to `teachers.pool_size`. They are scored again only once a stage."""


def teachers_backlog(workspace: Workspace, taught_by: str, *, only_new: bool = False) -> Backlog:
    queue = workspace.settings.queue
    reach = max(queue.head, workspace.settings.teachers.pool_size)
    with workspace.database.read() as connection:
        link = links.active_link(connection)
        ranking = link and links.published_ranking(connection, link)
        published = predictions.taught_by_of(connection, ranking.post_ids if ranking else ())
        sample = [*predictions.taught_by_in_sample(connection, queue.seed, reach).items()]

    def is_due(had: str | None, exactly: bool = True) -> bool:
        if had is None or only_new:
            return had is None
        return had != taught_by if exactly else stage_of(had) != stage_of(taught_by)

    first = [*(published | dict(sample[: queue.head])).items()]
    front = [x for x, had in first[: min(_FRONT_POSTS, len(published))] if is_due(had)]
    head = [x for x, had in first if is_due(had) and x not in front]
    rest = [x for x, had in sample[queue.head :] if is_due(had, False) and x not in published]
    return Backlog(front, head, rest)


def stored_or_new(
    workspace: Workspace, scorer: Scorer, version: int, items: Sequence[Post]
) -> list[Prediction]:
    """Predictions for stored posts, computing and keeping those that are missing or out of date."""
    taught_by, post_ids = scorer.taught_by(version), [post.id for post in items]
    with workspace.database.read() as connection:
        known = predictions.stored_predictions(connection, version, post_ids, taught_by)
    if missing := [post for post in items if post.id not in known]:
        new = dict(zip((x.id for x in missing), scorer.predict(version, missing), strict=True))
        with workspace.database.write() as connection:
            predictions.save_predictions(connection, version, new, taught_by=taught_by)
        known |= new
    return [known[post_id] for post_id in post_ids]


def score_in_chunks(
    workspace: Workspace, scorer: Scorer, version: int, post_ids: Sequence[str], size: int
) -> Iterator[int]:
    """Yield how many are done after each chunk."""
    done = 0
    for chunk in chunks(post_ids, size):
        with workspace.database.read() as connection:
            items = [*posts.posts_by_id(connection, chunk).values()]
        stored_or_new(workspace, scorer, version, items)
        yield (done := done + len(chunk))


def score_pool(
    workspace: Workspace,
    scorer: Scorer,
    version: int,
    progress: Progress = silent,
    chunk_limit: int | None = None,
    *,
    beyond_head: bool = False,
) -> int:
    """Score the posts that are due, or the first few chunks. Return how many are left.

    The teachers stop at the queue's head, unless `beyond_head`.
    """
    if taught_by := scorer.taught_by(version):
        front, head, rest = teachers_backlog(workspace, taught_by)
        due, size = front + head + (rest if beyond_head else []), _TEACHERS_CHUNK_POSTS
    else:
        with workspace.database.read() as connection:
            due = predictions.unscored_post_ids(connection, version, workspace.settings.queue.seed)
        size = scorer.at_once(version, len(due))
    if chosen := due[: chunk_limit and chunk_limit * size]:
        progress("Scoring the pool", 0, len(chosen))
    for done in score_in_chunks(workspace, scorer, version, chosen, size):
        progress("Scoring the pool", done, len(chosen))
    return len(due) - len(chosen)


def score_sample(
    workspace: Workspace, scorer: Scorer, version: int, progress: Progress = silent
) -> None:
    """Score a random part of the pool that is large enough to stand for all of it."""
    if version == TEACHERS:
        score_pool(workspace, scorer, version, progress)
        return

    def scored() -> int:
        with workspace.database.read() as connection:
            return predictions.count_scored(connection, version)

    while scored() < _SAMPLE_POSTS and (left := score_pool(workspace, scorer, version, silent, 1)):
        progress("Reading a sample of the pool", scored(), min(_SAMPLE_POSTS, scored() + left))
    progress("Reading a sample of the pool", 1, 1)
