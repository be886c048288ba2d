"""Training a new model, and deciding whether it serves."""

import logging
import shutil
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from labeler.errors import LabelerError
from labeler.loop.features import FeatureSource
from labeler.loop.sampling import current_set
from labeler.loop.scoring import Scorer
from labeler.loop.workspace import Workspace
from labeler.metrics import Scores
from labeler.posts import Post, Role
from labeler.progress import Progress
from labeler.settings import TrainingSettings
from labeler.store import labels, models, posts
from labeler.store.models import ModelRecord

logger = logging.getLogger(__name__)

_GATE_POSTS = 1000


@dataclass(frozen=True, slots=True)
class RetrainReport:
    model: ModelRecord
    left_out: int
    """Train labels outside the few-shot set."""
    rival: str | None
    """The model that was serving, if it was measured on the same dev posts."""
    rival_scores: Scores | None


def retrain(
    workspace: Workspace,
    *,
    use_all: bool,
    by_loop: bool = False,
    seed: int | None = None,
    progress: Progress,
) -> RetrainReport:
    """Nothing that serves changes until the last step, so an interrupted run does no harm."""
    settings = workspace.settings.training
    if seed is not None:
        settings = settings.model_copy(update={"seed": seed})
    with workspace.turn("retrain"):
        started = time.monotonic()
        with workspace.database.read() as connection:
            last_revision_id = labels.last_revision_id(connection)
            labelled = posts.labelled_posts(connection, Role.TRAIN)
            few_shot = None if use_all else current_set(connection)
            chosen = [x for x in labelled if not few_shot or x.post_id in few_shot.train.members]
            train_posts = posts.posts_by_id(connection, sorted(each.post_id for each in chosen))
            dev_ids = [each.post_id for each in posts.labelled_posts(connection, Role.DEV)]
            dev_posts = posts.posts_by_id(connection, sorted(dev_ids)[:_GATE_POSTS])
        if not chosen:
            raise LabelerError(
                "The few-shot set is empty. Draw another, or train on every label with --all."
                if labelled
                else "There are no train labels yet. Label some posts, or import a labelled file."
            )
        logger.info("Training on %d labels.", len(chosen))

        partial = workspace.models_folder / "partial"
        shutil.rmtree(partial, ignore_errors=True)
        _train(workspace, list(train_posts.values()), settings, partial, progress)
        scores, rival, rival_scores = _compare(workspace, partial, [*dev_posts.values()], progress)

        with workspace.database.write() as connection:
            version = models.add_model(
                connection,
                by_loop=by_loop,
                set_id=few_shot and few_shot.id,
                revision_ids=[each.revision_id for each in chosen],
                last_revision_id=last_revision_id,
                settings=workspace.settings.model.model_dump() | settings.model_dump(),
                dev_scores=scores and asdict(scores),
                seconds=round(time.monotonic() - started, 1),
            )
            folder = workspace.models_folder / models.model_name(version)
            shutil.rmtree(folder, ignore_errors=True)  # left by a crash before this commit
            partial.rename(folder)
            if scores is None or rival_scores is None or scores.f1 >= rival_scores.f1:
                models.activate(connection, version)
            record = models.list_models(connection)[-1]
        _remove_old_weights(workspace)
    return RetrainReport(record, len(labelled) - len(chosen), rival, rival_scores)


def _train(
    workspace: Workspace,
    labelled: Sequence[Post],
    settings: TrainingSettings,
    folder: Path,
    progress: Progress,
) -> None:
    from labeler.backends.gmp.training import train

    model = workspace.settings.model
    encoder = model.image_encoder if model.image_slots else None
    items = FeatureSource(workspace).inputs(labelled, encoder, progress)
    train(items, model, settings, progress).save(folder)


def _compare(
    workspace: Workspace, folder: Path, dev_posts: Sequence[Post], progress: Progress
) -> tuple[Scores | None, str | None, Scores | None]:
    """Score the saved model, then the serving one, on the same posts, if there are enough."""
    if len(dev_posts) < workspace.settings.loop.min_dev_posts:
        return None, None, None
    scorer = Scorer(workspace)
    scores = scorer.measure(folder, dev_posts, progress)
    if (rival := scorer.active()) is None:
        return scores, None, None
    try:
        return scores, rival.name, scorer.measure(scorer.folder_of(rival), dev_posts, progress)
    except LabelerError as error:
        logger.warning("%s cannot run, so the new model replaces it. %s", rival.name, error)
        return scores, None, None


def _remove_old_weights(workspace: Workspace) -> None:
    """The loop makes a model every few minutes. Those that the user trained are always kept."""
    with workspace.database.write() as connection:
        kept = [x for x in models.list_models(connection) if x.by_loop and x.has_weights]
        old = [each for each in kept[: -workspace.settings.loop.keep_models] if not each.active]
        models.forget_weights(connection, [each.version for each in old])
    for each in old:
        shutil.rmtree(workspace.models_folder / each.name, ignore_errors=True)
