"""Choosing the labels that deserve a second look."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Literal

from sqlalchemy import Connection

from labeler.core.picks import quoted
from labeler.core.posts import Aspect, Post, Role, digest
from labeler.core.progress import Progress
from labeler.models.features import FeatureSource
from labeler.quality.conflicts import merge_conflicts
from labeler.store import labels, posts, reviews
from labeler.store.labels import Status
from labeler.workspace import Workspace

logger = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Finding:
    post_id: str
    kind: Literal["disagreement", "invalid", "likely error"]
    reason: str
    """As the reviewer reads it."""
    probability: float | None = None
    """For a likely error: that of the label, to a model that was not trained on it."""


def review(workspace: Workspace, size: int, *, dry_run: bool, progress: Progress) -> list[Finding]:
    """Every disagreement and invalid label, then `size` likely errors. None is sent twice."""
    with workspace.database.read() as connection:
        taken = {each.post_id for each in reviews.open_reviews(connection)}
        certain = (*_disagreements(connection), *_invalid(connection))
        findings = [each for each in certain if each.post_id not in taken]
        train_ids = [each.post_id for each in posts.labelled_posts(connection, Role.TRAIN)]
        train = [*posts.posts_by_id(connection, sorted(train_ids, key=digest)).values()]
        taken |= labels.ruled_ids(connection, train_ids)
    taken |= {each.post_id for each in findings}
    if size and train:
        errors = _likely_errors(workspace, train, progress)
        findings += islice((each for each in errors if each.post_id not in taken), size)
    if not dry_run:
        with workspace.database.write() as connection:
            taken = {each.post_id for each in reviews.open_reviews(connection)}
            reviews.add_reviews(
                connection, {x.post_id: x.reason for x in findings if x.post_id not in taken}
            )
    return findings


def _disagreements(connection: Connection) -> Iterator[Finding]:
    history = labels.standing_labels(connection, labels.disputed_ids(connection))
    for post_id, post in posts.posts_by_id(connection, history).items():
        options = dict.fromkeys(_described(post, each.aspects) for each in history[post_id])
        reason = f"Second look: annotators disagree. They gave {'; or '.join(options)}."
        yield Finding(post_id, "disagreement", reason)


def _invalid(connection: Connection) -> Iterator[Finding]:
    post_ids = labels.set_aside_ids(connection, Status.INVALID)
    said = labels.revisions_of_posts(connection, post_ids)
    causes = {each.post_id: each.problem for each in said if each.problem}
    found = {x: causes.get(x) or reviews.NO_CAUSE for x in post_ids} | merge_conflicts(connection)
    for post_id, cause in found.items():
        yield Finding(
            post_id, "invalid", f"Second look: an earlier answer was no label, as {cause}."
        )


def _likely_errors(workspace: Workspace, train: list[Post], progress: Progress) -> list[Finding]:
    """Only among train posts: correcting dev labels toward a model would flatter it."""
    from labeler.backends.teachers.doubts import doubts

    settings, source = workspace.settings, FeatureSource(workspace)
    if not settings.teachers.enabled:
        logger.warning("Likely errors are found by the teachers, and teachers.enabled is off.")
        return []
    items = source.inputs(train, settings.teacher_image_encoder, progress)
    findings = []
    for post, probability, instead in doubts(items, settings, source.cached, progress):
        view = "would give" if instead.sentiment else "doubts the marking at"
        reason = f"Second look: a model {view} {_described(post, [instead])}. It may well be wrong."
        findings.append(Finding(post.id, "likely error", reason, probability))
    return findings


def _described(post: Post, aspects: Iterable[Aspect]) -> str:
    def one(aspect: Aspect) -> str:
        if aspect.sentiment and aspect.span == post.whole_span and not aspect.category:
            return aspect.sentiment
        words = str(aspect.category) if aspect.is_implicit else quoted(post.text, aspect.span)
        if aspect.category and not aspect.is_implicit:
            words += f" ({aspect.category})"
        return f"{aspect.sentiment} for {words}" if aspect.sentiment else words

    return ", ".join(map(one, aspects)) or "no aspect"
