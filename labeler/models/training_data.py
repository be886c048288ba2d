"""Which posts a retrain may learn from, and which it is measured on."""

from dataclasses import dataclass, replace
from itertools import accumulate

from sqlalchemy import Connection

from labeler.core.errors import LabelerError
from labeler.core.posts import Post, Role, digest
from labeler.core.tasks import Task
from labeler.queue.few_shot import FewShotSet, current_set
from labeler.settings import Settings
from labeler.store import labels, posts

_GATE_POSTS = 1000
_CHARACTERS_PER_POOL_POST = 150


@dataclass(frozen=True, slots=True)
class TrainingData:
    labelled: list[Post]
    revision_ids: dict[str, int]
    """Of those posts' labels, by post id."""
    pool: list[Post]
    """Without labels, even where the store has some that the few-shot set leaves out."""
    dev: list[Post]
    """Empty if there are too few to go by."""
    few_shot: FewShotSet | None
    train_ids: frozenset[str]
    """Of all the labelled train posts, whether or not the few-shot set has them."""
    last_revision_id: int


def read_training_data(
    connection: Connection, settings: Settings, *, use_all: bool, set_name: str | None = None
) -> TrainingData:
    labelled = posts.labelled_posts(connection, Role.TRAIN)
    if use_all and set_name is not None:
        raise LabelerError("--all trains on every label. Give that or --set-name.")
    few_shot = None if use_all else current_set(connection, set_name)
    chosen = {
        each.post_id: each.revision_id
        for each in labelled
        if not few_shot or each.post_id in few_shot.train.members
    }
    if not chosen:
        raise LabelerError(
            "The few-shot set is empty. Draw another, or train on every label with --all."
            if labelled
            else "There are no train labels yet. Label some posts, or import a labelled file."
        )
    # By hash, so that any first part of them is a fair sample.
    train = [*posts.posts_by_id(connection, sorted(chosen, key=digest)).values()]
    dev = [*posts.posts_by_id(connection, dev_ids(connection, few_shot)).values()]
    _require_labels_of(settings.labelling, train + dev)
    if not any(post.aspects for post in train):
        raise LabelerError(
            "None of the train labels has an aspect to learn from. Label more posts."
        )
    return TrainingData(
        labelled=train,
        revision_ids=chosen,
        pool=_pool(connection, settings, train),
        dev=dev if len(dev) >= settings.loop.min_dev_posts else [],
        few_shot=few_shot,
        train_ids=frozenset(each.post_id for each in labelled),
        last_revision_id=labels.last_revision_id(connection),
    )


def dev_ids(connection: Connection, few_shot: FewShotSet | None = None) -> list[str]:
    """The labelled posts on which models are compared and tuned: the set's own, if it has some."""
    if few_shot and few_shot.dev:
        return sorted(few_shot.dev.members)
    return sorted(each.post_id for each in posts.labelled_posts(connection, Role.DEV))[:_GATE_POSTS]


def _require_labels_of(task: Task, labelled: list[Post]) -> None:
    for post in labelled:
        try:
            task.check_label(replace(post, spans=()), post.aspects or ())
        except ValueError as error:
            raise LabelerError(
                f"The label of post {post.id} does not fit the task {task}: {error}. "
                "Change the setting task back."
            ) from None


def _pool(connection: Connection, settings: Settings, train: list[Post]) -> list[Post]:
    """Long posts count for more, so that the time that the pool takes is bounded."""
    size = settings.teachers.pool_size if settings.teachers.enabled else 0
    found = posts.posts_by_id(connection, posts.pool_ids(connection, size, apart_from=train))
    pool = [settings.labelling.without_label(post) for post in found.values()]
    pool = [post for post in pool if not settings.labelling.spans_are_given or post.spans]
    totals = accumulate(len(post.text) for post in pool)
    limit = size * _CHARACTERS_PER_POOL_POST
    return [post for post, total in zip(pool, totals, strict=True) if total <= limit]
