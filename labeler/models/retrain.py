"""Training a new model, and deciding whether it serves."""

import logging
import shutil
import time
from contextlib import nullcontext, suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Literal

from sqlalchemy import Connection

from labeler.backends.gmp.architecture import Architecture
from labeler.backends.gmp.translation import misfit
from labeler.backends.hub import announce_downloads, models_of_retrain
from labeler.backends.inputs import ModelInput
from labeler.core.errors import EndpointError, LabelerError
from labeler.core.metrics import Scores, score_posts
from labeler.core.posts import Post
from labeler.core.progress import Progress
from labeler.models.features import FeatureSource
from labeler.models.llm import ask_llm
from labeler.models.origins import Start, sources_used, start_from_export, start_from_version
from labeler.models.pool_scores import stored_or_new
from labeler.models.scoring import Scorer
from labeler.models.training_data import TrainingData, read_training_data
from labeler.models.trend import record_trend
from labeler.models.versions import file_sizes, serving_version
from labeler.settings import Settings
from labeler.store import models, posts, roles
from labeler.store.models import ModelRecord
from labeler.studio.access import picture_fetcher
from labeler.workspace import Workspace

logger = logging.getLogger(__name__)

Recipe = Literal["full", "quick", "paper"]

_CAPTIONED_LABELS = 200  # the loop and `labeler pictures` do the rest


@dataclass(frozen=True, slots=True)
class RetrainReport:
    model: ModelRecord
    left_out: int
    """Train labels that it has not learnt, since they are outside the few-shot set."""
    rival: str | None
    """The model that was serving, if it was measured on the same dev posts."""
    rival_scores: Scores | None


def retrain(
    workspace: Workspace,
    *,
    recipe: Recipe = "full",
    use_all: bool,
    set_name: str | None = None,
    by_loop: bool = False,
    seed: int | None = None,
    start_from: Path | None = None,
    progress: Progress,
) -> RetrainReport:
    """Nothing that serves changes until the last step, so an interrupted run does no harm."""
    settings = workspace.settings
    if seed is not None:
        training = settings.training.model_copy(update={"seed": seed})
        settings = settings.model_copy(update={"training": training})
    with workspace.exclusive("retrain"):
        started = time.monotonic()
        scorer = Scorer(workspace)
        with workspace.database.read() as connection:
            data = read_training_data(connection, settings, use_all=use_all, set_name=set_name)
        parent = _parent(workspace, scorer, data) if recipe == "quick" and not start_from else None
        start = start_from_version(workspace, parent) if parent else None
        if start_from:
            start = start_from_export(workspace, start_from)
        if recipe == "quick" and not _can_be_quick(start, settings):
            recipe = "full"
        with workspace.database.read() as connection:
            inherited = models.trained_revision_ids(connection, parent.version) if parent else []
            learnt = posts.posts_of_revisions(connection, inherited) | data.revision_ids
            fair_dev = _unseen_by_serving_gmp(connection, data.dev)
        is_compared = len(fair_dev) >= settings.loop.min_dev_posts
        if is_compared or parent:  # a quick retrain knows all that its parent did
            data = replace(data, dev=fair_dev if is_compared else [])
        fetch = picture_fetcher(workspace).for_stored
        labelled, dev = fetch(data.labelled, progress), fetch(data.dev, progress)
        data = replace(data, labelled=labelled, dev=dev)
        if parent and (earlier := len(learnt) - len(data.labelled)):
            counts = len(learnt), earlier, parent.name
            logger.info("Training on %d labels, %d of them only through %s.", *counts)
        else:
            logger.info("Training on %d labels.", len(learnt))
        has_pictures = any(post.picture_path for post in labelled)
        if recipe == "full":
            announce_downloads(models_of_retrain(settings, has_pictures=has_pictures))
            with suppress(EndpointError) if by_loop else nullcontext():  # the loop does without
                ask_llm(workspace, [*data.dev, *data.pool], progress, examples=data.labelled)

        partial = workspace.models_folder / "partial"
        shutil.rmtree(partial, ignore_errors=True)
        known = set(inherited)
        new = {post_id for post_id, each in data.revision_ids.items() if each not in known}
        scores = _train(workspace, settings, recipe, data, start, new, partial, progress)
        rival, rival_scores = None, None
        if is_compared:
            rival, rival_scores = _measure_rival(workspace, scorer, data, progress)

        with workspace.database.write() as connection:
            version = models.add_model(
                connection,
                by_loop=by_loop,
                set_id=data.few_shot.id if data.few_shot else None,
                revision_ids=sorted(learnt.values()),
                last_revision_id=data.last_revision_id,
                settings=_recorded(settings, recipe, start, has_pictures)
                | {"files": file_sizes(partial)},
                dev_scores=scores and asdict(scores),
                seconds=round(time.monotonic() - started, 1),
            )
            folder = workspace.models_folder / models.model_name(version)
            shutil.rmtree(folder, ignore_errors=True)  # left by a crash before this commit
            partial.rename(folder)
            if scores is None or rival_scores is None or scores.headline >= rival_scores.headline:
                models.start_serving(connection, version)
            record = models.list_models(connection)[-1]
        record_trend(workspace, scorer, version, data.dev)
        _remove_old_weights(workspace)
    return RetrainReport(record, len(data.train_ids - learnt.keys()), rival, rival_scores)


def _unseen_by_serving_gmp(connection: Connection, dev: list[Post]) -> list[Post]:
    """A text that it learnt, and that became dev later, would let it beat every honest retrain."""
    serving = models.serving_gmp(connection)
    learnt = models.trained_revision_ids(connection, serving.version) if serving else []
    is_seen = roles.learnt_from(connection, learnt, [post.text for post in dev])
    return [post for post, seen in zip(dev, is_seen, strict=True) if not seen]


def _can_be_quick(start: Start | None, settings: Settings) -> bool:
    """A quick retrain replays the model's own answers, which would teach against a new name."""
    if start is None:
        logger.info("There is no GMP to continue from, so this is a full retrain.")
    elif reason := misfit(Architecture.read(start.folder).task, settings.labelling):
        logger.info("That model %s, so this is a full retrain from its weights.", reason)
    else:
        return True
    return False


def _parent(workspace: Workspace, scorer: Scorer, data: TrainingData) -> ModelRecord | None:
    """The serving GMP, if it can run, and would bring no other labels into an exact set."""
    with workspace.database.read() as connection:
        parent = models.serving_gmp(connection)
        if parent and data.few_shot and data.few_shot.dev:
            learnt = models.trained_revision_ids(connection, parent.version)
            if posts.posts_of_revisions(connection, learnt).keys() - data.revision_ids.keys():
                logger.info("%s has learnt labels that the few-shot set leaves out.", parent.name)
                return None
    try:
        if parent is not None:
            scorer.load(parent.version)
    except LabelerError as error:
        logger.warning("%s", error)
        return None
    return parent


def _train(
    workspace: Workspace,
    settings: Settings,
    recipe: Recipe,
    data: TrainingData,
    start: Start | None,
    new_post_ids: set[str],
    folder: Path,
    progress: Progress,
) -> Scores | None:
    """Leave the calibrated model in `folder`, and return its scores on dev."""
    from labeler.backends.gmp import calibration, recipes

    source = FeatureSource(workspace)
    encoder = settings.model.image_encoder if settings.model.image_slots else None
    if start:
        encoder = start.image_encoder
    if recipe != "quick":
        source.caption(data.labelled[:_CAPTIONED_LABELS], progress)
    items = source.inputs(data.labelled, encoder, progress)
    dev = source.inputs(data.dev, encoder, progress)
    if settings.labelling.judges_sentiment and any(x.image_features is not None for x in items):
        pool = source.inputs(
            picture_fetcher(workspace).for_stored(data.pool, progress), encoder, progress
        )
    else:
        pool = source.with_advice(map(ModelInput, data.pool))
    if start and recipe == "quick":
        model = recipes.quick(start.folder, items, new_post_ids, pool, settings, progress)
    elif recipe == "paper":
        model = recipes.paper(items, dev, settings, progress)
    else:
        model = recipes.full(
            items, pool, settings, source.cached, progress, start.folder if start else None
        )
    if start:  # an exported model names the copy of its encoder that is in its own folder
        model.architecture = model.architecture.model_copy(update={"image_encoder": encoder})
    scores = calibration.calibrate(model, dev, items)
    try:
        model.save(folder)
    except Exception as error:  # tokenizers and safetensors each raise their own for a full disk
        shutil.rmtree(folder, ignore_errors=True)
        raise LabelerError(f"Cannot save the model: {error}. Check the disk's space.") from error
    return scores


def _measure_rival(
    workspace: Workspace, scorer: Scorer, data: TrainingData, progress: Progress
) -> tuple[str | None, Scores | None]:
    if (version := serving_version(workspace)) is None:
        return None, None
    name = models.model_name(version)
    try:
        progress("Comparing on dev", 0, 1)
        found = [x.unfused for x in stored_or_new(workspace, scorer, version, data.dev)]
        progress("Comparing on dev", 1, 1)
        return name, score_posts(data.dev, found, workspace.settings.labelling)
    except LabelerError as error:
        logger.warning("%s cannot run, so the new model replaces it. %s", name, error)
        return None, None


def _recorded(
    settings: Settings, recipe: Recipe, start: Start | None, has_pictures: bool
) -> dict[str, object]:
    origin = start.recorded if start else settings.model.model_dump() | {"task": settings.task}
    sources = sources_used(
        settings, start, has_teachers=recipe == "full", has_pictures=has_pictures
    )
    origin = origin | {"sources": sources}
    if recipe == "full":
        origin["teachers"] = settings.teachers.model_dump()
    return origin | settings.training.model_dump() | {"recipe": recipe}


def _remove_old_weights(workspace: Workspace) -> None:
    """The loop makes a model every few minutes. Those that the user trained are always kept."""
    with workspace.database.write() as connection:
        kept = [x for x in models.list_models(connection) if x.by_loop and x.has_weights]
        old = [each for each in kept[: -workspace.settings.loop.keep_models] if not each.active]
        models.forget_weights(connection, [each.version for each in old])
        # All of them, in case a crash came between this commit and the removal.
        forgotten = [each for each in models.list_models(connection) if not each.has_weights]
    for each in forgotten:
        shutil.rmtree(workspace.models_folder / each.name, ignore_errors=True)
