"""Using the active model on request: predictions for a file, and scores."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from labeler.errors import LabelerError
from labeler.loop.importing import Attachments
from labeler.loop.scoring import Scorer
from labeler.loop.workspace import Workspace
from labeler.metrics import Scores
from labeler.posts import (
    Post,
    Role,
    TaskKind,
    content_key,
    in_reading_order,
    text_key,
    trimmed_aspect,
)
from labeler.predictions import Prediction
from labeler.progress import Progress
from labeler.store import models, posts

logger = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Evaluation:
    model: str
    scores: Scores
    unlabelled: int
    """Posts of the file that had no label, and were left out."""
    seen_in_training: int
    """Scored posts whose text the model was trained on. They flatter it."""


def _required_model(scorer: Scorer) -> int:
    version = scorer.serving()
    if version is None:
        raise LabelerError("There is no model yet. Add some labels and run `labeler retrain`.")
    return version


def _read_file(
    path: Path, attachments: Attachments, task: TaskKind, *, with_labels: bool
) -> list[Post]:
    """All of it first, so that a bad row stops the work before it starts."""
    items = [
        replace(post, id=post.id or content_key(post.text, post.image))
        for _, post in attachments.read(path, task, with_labels=with_labels)
    ]
    if missing := sum(bool(post.image and not post.picture_path) for post in items):
        logger.warning(
            "%s: %d pictures were not found. --images names their folder.", path, missing
        )
    return items


def _with_checked_spans(post: Post) -> Post:
    try:
        aspects = in_reading_order(trimmed_aspect(post.text, *x, None) for x in post.given_spans)
    except ValueError as error:
        raise LabelerError(f"Post {post.id!r}: {error}. Correct its spans.") from None
    return post if post.aspects else replace(post, spans=tuple(each.span for each in aspects))


def predict(
    scorer: Scorer,
    task: TaskKind,
    source: Path | list[Post],
    attachments: Attachments,
    progress: Progress,
) -> Iterator[tuple[Post, Prediction]]:
    version = _required_model(scorer)
    if isinstance(source, Path):
        items = _read_file(source, attachments, task, with_labels=False)
    else:
        items = source if task.finds_spans else [*map(_with_checked_spans, source)]
    return zip(items, scorer.predict(version, items, progress), strict=True)


def evaluate(
    workspace: Workspace,
    scorer: Scorer,
    path: Path | None,
    attachments: Attachments,
    progress: Progress,
) -> Evaluation:
    version = _required_model(scorer)
    with workspace.database.read() as connection:
        if path is None:
            dev_ids = (each.post_id for each in posts.labelled_posts(connection, Role.DEV))
            items = list(posts.posts_by_id(connection, sorted(dev_ids)).values())
        else:
            items = _read_file(path, attachments, workspace.settings.task, with_labels=True)
        trained_on = models.trained_revision_ids(connection, version)
        trained_texts = posts.text_keys_of_revisions(connection, trained_on)
    labelled = [post for post in items if post.aspects is not None]
    if not labelled:
        raise LabelerError(
            f"{path} has no labelled posts to score against."
            if path
            else "No dev post is labelled yet. Label some, or name a labelled file."
        )
    return Evaluation(
        model=models.model_name(version),
        scores=scorer.measure(version, labelled, progress),
        unlabelled=len(items) - len(labelled),
        seen_in_training=sum(text_key(post.text) in trained_texts for post in labelled),
    )
