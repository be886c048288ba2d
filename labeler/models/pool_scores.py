"""Keeping the stored predictions for the pool up to date."""

from collections.abc import Sequence

from labeler.core.posts import Post
from labeler.core.predictions import Prediction
from labeler.core.progress import Progress, silent
from labeler.models.scoring import Scorer
from labeler.store import posts, predictions
from labeler.store.database import chunks
from labeler.store.models import TEACHERS
from labeler.workspace import Workspace

_TEACHERS_CHUNK_POSTS = 32
_SAMPLE_POSTS = 1000


def stored_or_new(
    workspace: Workspace, scorer: Scorer, version: int, items: Sequence[Post]
) -> list[Prediction]:
    """Predictions for stored posts, computing and keeping those that are missing."""
    with workspace.database.read() as connection:
        known = predictions.stored_predictions(connection, version, (x.id for x in items))
    if missing := [post for post in items if post.id not in known]:
        new = dict(zip((x.id for x in missing), scorer.predict(version, missing), strict=True))
        with workspace.database.write() as connection:
            predictions.save_predictions(connection, version, new)
        known |= new
    return [known[post.id] for post in items]


def score_pool(
    workspace: Workspace,
    scorer: Scorer,
    version: int,
    progress: Progress = silent,
    chunk_limit: int | None = None,
) -> int:
    """Score the posts that are due, or the first few chunks. Return how many are left."""
    queue, room = workspace.settings.queue, None
    with workspace.database.read() as connection:
        if version == TEACHERS:  # they are slow, so they only keep the queue's head filled
            room = max(0, queue.head - predictions.count_scored(connection, version))
        due = predictions.unscored_post_ids(connection, version, queue.seed, room)
    size = _TEACHERS_CHUNK_POSTS if version == TEACHERS else scorer.at_once(version, len(due))
    chosen = due[: chunk_limit and chunk_limit * size]
    done = 0
    for post_ids in chunks(chosen, size):
        progress("Scoring the pool", done, len(chosen))
        with workspace.database.read() as connection:
            items = [*posts.posts_by_id(connection, post_ids).values()]
        done += len(stored_or_new(workspace, scorer, version, items))
        progress("Scoring the pool", done, len(chosen))
    return len(due) - len(chosen)


def score_sample(
    workspace: Workspace, scorer: Scorer, version: int, progress: Progress = silent
) -> None:
    """Score a random part of the pool that is large enough to stand for all of it."""

    def scored() -> int:
        with workspace.database.read() as connection:
            return predictions.count_scored(connection, version)

    while scored() < _SAMPLE_POSTS and (left := score_pool(workspace, scorer, version, silent, 1)):
        progress("Reading a sample of the pool", scored(), min(_SAMPLE_POSTS, scored() + left))
    progress("Reading a sample of the pool", 1, 1)
