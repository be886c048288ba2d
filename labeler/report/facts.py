"""The facts in a project's report."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime

from sqlalchemy import Connection

from labeler.contexts.templates import contexts_shown
from labeler.core.errors import LabelerError
from labeler.core.metrics import Scores, comparable, score
from labeler.core.posts import Post, text_key
from labeler.core.predictions import Prediction
from labeler.core.scheme import combination
from labeler.core.tasks import Task
from labeler.models.pool_scores import score_sample, stored_or_new
from labeler.models.scoring import Scorer
from labeler.models.training_data import dev_ids
from labeler.models.versions import serving_version
from labeler.quality.annotators import Quality, read_quality
from labeler.quality.breakdown import Pair, confusion, pairs_of, scores_by_category
from labeler.report.insights import Insights, gather_insights
from labeler.report.status import Status, read_status
from labeler.store import models, posts, predictions
from labeler.store.models import ModelRecord
from labeler.workspace import Workspace

DELTA_BINS = 20
_HARDEST_POSTS = 8


@dataclass(frozen=True, slots=True)
class BlindCheck:
    """The serving model on the dev posts, which annotators see with no suggestion."""

    model: str
    scores: Scores
    wholly_right: int
    """Posts whose prediction an annotator could have accepted unchanged."""
    confusion: dict[str, dict[str, int]]
    """Aspects by their label, then by their prediction. `none` is where there was no such one."""
    by_combination: dict[str, Scores]
    by_category: dict[str, Scores]


@dataclass(frozen=True, slots=True)
class HardPost:
    post: Post
    prediction: Prediction
    context: str | None


@dataclass(frozen=True, slots=True)
class Report:
    project: str
    task: Task
    made_at: datetime
    status: Status
    models: list[ModelRecord]
    dev_posts_needed: int
    """Before a new model is measured."""
    alpha: float
    deltas: list[int]
    """How many scored, unlabelled posts have a δ in each twentieth of its range."""
    blind: BlindCheck | None
    quality: Quality
    hardest: list[HardPost]
    insights: Insights | None
    problem: str | None
    """Why the model could not run."""


def gather(
    workspace: Workspace,
    scorer: Scorer,
    *,
    scores_pool: bool = False,
    by: str | None = None,
    dev_is_random: bool = False,
) -> Report:
    """With `scores_pool`, a sample of the pool is scored if need be, so there is a δ to show."""
    settings, version = workspace.settings, serving_version(workspace)
    blind = insights = problem = None
    try:
        if version is not None and scores_pool:
            score_sample(workspace, scorer, version)
        blind = blind_check(workspace, scorer)
    except LabelerError as error:
        problem = str(error)
    with workspace.database.read() as connection:
        has_posts = any(posts.count_by_role(connection).values())
    if has_posts and not problem:
        insights = gather_insights(
            workspace, scorer, by=by, reads_pool=False, dev_is_random=dev_is_random
        )
    with workspace.database.read() as connection:
        deltas, hardest = [0] * DELTA_BINS, []
        if version is not None:
            for delta in predictions.open_deltas(connection, version):
                deltas[min(int(delta * DELTA_BINS), DELTA_BINS - 1)] += 1
            hardest = _hardest(workspace, connection, version)
        history, quality = (
            models.list_models(connection),
            read_quality(connection, settings.labelling),
        )
    return Report(
        project=workspace.folder.name,
        task=settings.labelling,
        made_at=datetime.now(UTC),
        status=read_status(workspace),
        models=history,
        dev_posts_needed=settings.loop.min_dev_posts,
        alpha=settings.context.alpha,
        deltas=deltas,
        blind=blind,
        quality=quality,
        hardest=hardest,
        insights=insights,
        problem=problem,
    )


def _hardest(workspace: Workspace, connection: Connection, version: int) -> list[HardPost]:
    """One of each text."""
    post_ids = predictions.hardest_ids(connection, version, 5 * _HARDEST_POSTS)
    found = predictions.stored_predictions(connection, version, post_ids)
    background = contexts_shown(workspace, connection, post_ids)
    by_text: dict[str, HardPost] = {}
    for post in posts.posts_by_id(connection, (x for x in post_ids if x in found)).values():
        hard = HardPost(post, found[post.id], background.get(post.id))
        by_text.setdefault(text_key(post.text), hard)
    return [*by_text.values()][:_HARDEST_POSTS]


def blind_check(workspace: Workspace, scorer: Scorer) -> BlindCheck | None:
    version, task = serving_version(workspace), workspace.settings.labelling
    with workspace.database.read() as connection:
        dev = [*posts.posts_by_id(connection, dev_ids(connection)).values()]
    if version is None or not dev:
        return None
    found = [prediction.unfused for prediction in stored_or_new(workspace, scorer, version, dev)]
    pairs = pairs_of(dev, found)
    groups: dict[str, list[Pair]] = defaultdict(list)
    for pair in pairs:
        groups[combination(each.sentiment for each in pair[0])].append(pair)
    return BlindCheck(
        model=models.model_name(version),
        scores=score(pairs, task),
        wholly_right=sum(x == y for x, y in (comparable(*pair, task) for pair in pairs)),
        confusion=confusion(pairs, task),
        by_combination={name: score(groups[name], task) for name in sorted(groups)},
        by_category=scores_by_category(pairs, task),
    )
