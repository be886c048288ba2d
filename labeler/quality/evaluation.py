"""Using the serving model on request: predictions for a file, and scores."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from labeler.contexts.predict import with_contexts
from labeler.core.errors import LabelerError
from labeler.core.metrics import Scores, score_posts
from labeler.core.posts import Post, Role, content_key, in_reading_order, text_key, trimmed_aspect
from labeler.core.predictions import Prediction
from labeler.core.progress import Progress
from labeler.files.reader import FileReader
from labeler.models.scoring import Scorer
from labeler.pictures.decode import is_remote
from labeler.store import models, posts
from labeler.workspace import Workspace

logger = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Evaluation:
    model: str
    scores: Scores
    unlabelled: int
    """Posts of the file that had no label, and were left out."""
    seen_in_training: int
    """Scored posts whose text the model was trained on. They flatter it."""
    fused: int = 0
    """Posts whose prediction was fused with a context."""
    raw_scores: Scores | None = None
    """Without that fusion, if there was any."""


def _read_file(
    path: Path, reader: FileReader, scorer: Scorer, progress: Progress, *, with_labels: bool
) -> list[Post]:
    """All of it first, so that a bad row stops the work before it starts."""
    items, problems = [], []
    for _, entry in reader.read(path, with_labels=with_labels):
        post = entry.post
        items.append(replace(post, id=post.id or content_key(post.text, post.image)))
        problems += [f"{entry.place}: {x.problem}" for x in entry.opinions if x.problem]
    if problems:
        logger.warning("%s: left out %d labels, as in %s.", path, len(problems), problems[0])
    if missing := sum(
        bool(x.image and not x.picture_path and not is_remote(x.image)) for x in items
    ):
        logger.warning(
            "%s: %d pictures were not found. --images names their folder.", path, missing
        )
    return scorer.features.pictures.for_any(items, reader.kept_pictures, progress)


def _with_checked_spans(post: Post) -> Post:
    try:
        aspects = in_reading_order(trimmed_aspect(post.text, *x, None) for x in post.given_spans)
    except ValueError as error:
        raise LabelerError(f"Post {post.id!r}: {error}. Correct its spans.") from None
    return post if post.aspects else replace(post, spans=tuple(each.span for each in aspects))


def predict(
    workspace: Workspace,
    scorer: Scorer,
    source: Path | list[Post],
    reader: FileReader,
    *,
    generate: bool,
    progress: Progress,
) -> Iterator[tuple[Post, Prediction]]:
    version, task = scorer.required(), workspace.settings.task
    if isinstance(source, Path):
        items = _read_file(source, reader, scorer, progress, with_labels=False)
    else:
        items = [*map(_with_checked_spans, source)] if task.spans_are_given else source
    found = with_contexts(workspace, scorer, version, items, generate=generate, progress=progress)
    return zip(items, found, strict=True)


def evaluate(
    workspace: Workspace,
    scorer: Scorer,
    path: Path | None,
    reader: FileReader,
    *,
    generate: bool,
    progress: Progress,
) -> Evaluation:
    version, task = scorer.required(), workspace.settings.task
    labelled, unlabelled = labelled_posts(workspace, scorer, path, reader, progress)
    with workspace.database.read() as connection:
        trained_on = models.trained_revision_ids(connection, version)
        trained_texts = posts.text_keys_of_revisions(connection, trained_on)
    found = [
        *with_contexts(workspace, scorer, version, labelled, generate=generate, progress=progress)
    ]
    raw = [prediction.unfused for prediction in found]
    fused = sum(x != y for x, y in zip(found, raw, strict=True))
    return Evaluation(
        model=models.model_name(version),
        scores=score_posts(labelled, found, task),
        unlabelled=unlabelled,
        seen_in_training=sum(text_key(post.text) in trained_texts for post in labelled),
        fused=fused,
        raw_scores=score_posts(labelled, raw, task) if fused else None,
    )


def evaluate_vlm(
    workspace: Workspace,
    scorer: Scorer,
    path: Path | None,
    reader: FileReader,
    progress: Progress,
) -> Evaluation:
    """An untaught vision-language model as the classifier. It is given the labels' spans."""
    from labeler.backends.inputs import ModelInput
    from labeler.backends.teachers.panel import Teachers

    settings = workspace.settings
    name = settings.teachers.vlm or ("" if settings.context.url else settings.context.generator)
    if not settings.task.judges_sentiment:
        raise LabelerError("--vlm judges sentiments, and a mate project has none.")
    if not name:
        raise LabelerError("--vlm needs a model on this machine. Name one in teachers.vlm.")
    labelled, unlabelled = labelled_posts(workspace, scorer, path, reader, progress)
    task = settings.task.with_spans_known
    names = settings.teachers.model_copy(update={"vlm": name})
    asked = settings.model_copy(update={"task": task, "teachers": names})
    found = Teachers(asked, scorer.cache, progress=progress).predict([*map(ModelInput, labelled)])
    return Evaluation(name, score_posts(labelled, found, task), unlabelled, seen_in_training=0)


def labelled_posts(
    workspace: Workspace, scorer: Scorer, path: Path | None, reader: FileReader, progress: Progress
) -> tuple[Sequence[Post], int]:
    """The file's or the dev posts, and how many were left out for lack of a label."""
    if path is None:
        with workspace.database.read() as connection:
            dev_ids = (each.post_id for each in posts.labelled_posts(connection, Role.DEV))
            items = list(posts.posts_by_id(connection, sorted(dev_ids)).values())
        items = scorer.features.pictures.for_stored(items, progress)
    else:
        items = _read_file(path, reader, scorer, progress, with_labels=True)
    labelled = [post for post in items if post.aspects is not None]
    if not labelled:
        raise LabelerError(
            f"{path} has no labelled posts to score against."
            if path
            else "No dev post is labelled yet. Label some, or name a labelled file."
        )
    return labelled, len(items) - len(labelled)
