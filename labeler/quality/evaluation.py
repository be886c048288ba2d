"""Scoring a model on labelled posts."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from labeler.contexts.predict import with_contexts
from labeler.core.errors import LabelerError
from labeler.core.metrics import Scores, score_posts
from labeler.core.posts import Post, Role
from labeler.core.progress import Progress
from labeler.models.features import FeatureSource
from labeler.models.scoring import Scorer
from labeler.quality.breakdown import pairs_of, scores_by_category
from labeler.store import models, posts, roles
from labeler.studio.access import picture_fetcher
from labeler.workspace import Workspace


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
    by_category: dict[str, Scores] = field(default_factory=dict)
    """Each on the posts that have it in the label or the prediction."""


def evaluate(
    workspace: Workspace,
    scorer: Scorer,
    version: int,
    items: Sequence[Post],
    generate: bool,
    progress: Progress,
) -> Evaluation:
    task = workspace.settings.labelling
    labelled = [post for post in items if post.aspects is not None]
    with workspace.database.read() as connection:
        trained_on = models.trained_revision_ids(connection, version)
        seen = roles.learnt_from(connection, trained_on, [post.text for post in labelled])
    found = [
        *with_contexts(workspace, scorer, version, labelled, generate=generate, progress=progress)
    ]
    raw = [prediction.unfused for prediction in found]
    fused = sum(x != y for x, y in zip(found, raw, strict=True))
    return Evaluation(
        model=models.model_name(version),
        scores=score_posts(labelled, found, task),
        unlabelled=len(items) - len(labelled),
        seen_in_training=sum(seen),
        fused=fused,
        raw_scores=score_posts(labelled, raw, task) if fused else None,
        by_category=scores_by_category(pairs_of(labelled, found), task),
    )


def evaluate_vlm(workspace: Workspace, items: Sequence[Post], progress: Progress) -> Evaluation:
    """An untaught vision-language model as the classifier. It is given the labels' spans."""
    from labeler.backends.inputs import ModelInput
    from labeler.backends.teachers.panel import Teachers

    settings = workspace.settings
    name = settings.teachers.vlm or ("" if settings.context.url else settings.context.generator)
    if not settings.labelling.judges_sentiment:
        raise LabelerError("--vlm judges sentiments, and a mate project has none.")
    if not name:
        raise LabelerError("--vlm needs a model on this machine. Name one in teachers.vlm.")
    labelled = [post for post in items if post.aspects is not None]
    cache = FeatureSource(workspace, keep_readings=False).cached
    task = settings.labelling.with_spans_known
    names = settings.teachers.model_copy(update={"vlm": name})
    asked = settings.model_copy(update={"task": task.kind, "teachers": names})
    found = Teachers(asked, cache, progress=progress).predict([*map(ModelInput, labelled)])
    return Evaluation(name, score_posts(labelled, found, task), len(items) - len(labelled), 0)


def labelled_dev_posts(workspace: Workspace, progress: Progress) -> list[Post]:
    with workspace.database.read() as connection:
        dev_ids = (each.post_id for each in posts.labelled_posts(connection, Role.DEV))
        items = list(posts.posts_by_id(connection, sorted(dev_ids)).values())
    if not items:
        raise LabelerError("No dev post is labelled yet. Label some, or name a labelled file.")
    return picture_fetcher(workspace).for_stored(items, progress)
