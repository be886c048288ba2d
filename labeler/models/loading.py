"""A saved GMP, and the labels that a model learnt from."""

from pathlib import Path

from labeler.backends.gmp.translation import misfit
from labeler.backends.inputs import ModelInput
from labeler.backends.protocols import Predictor
from labeler.core.errors import LabelerError
from labeler.core.posts import digest
from labeler.core.tasks import Task
from labeler.models.features import FeatureSource
from labeler.models.versions import folder_of
from labeler.store import models, posts
from labeler.workspace import Workspace


def load_gmp(workspace: Workspace, version: int) -> Predictor:
    settings = workspace.settings
    return gmp_for_task(folder_of(workspace, version), settings.model.device, settings.labelling)


def gmp_for_task(folder: Path, device: str, task: Task) -> Predictor:
    """It answers in the names and the order that the task's scheme has now."""
    from labeler.backends.gmp.fast import load_for_serving

    model = load_for_serving(folder, device)
    if reason := misfit(model.architecture.task, task):
        raise LabelerError(f"{folder.name} {reason}. Run `labeler retrain` for a model that fits.")
    model.answers_for = task
    return model


def labels_of(
    workspace: Workspace, features: FeatureSource, version: int, most: int | None = None
) -> list[ModelInput]:
    """The posts that a model learnt from, as the teachers take them."""
    with workspace.database.read() as connection:
        trained_on = models.trained_revision_ids(connection, version)
        post_ids = sorted(posts.posts_of_revisions(connection, trained_on), key=digest)
        found = [*posts.posts_by_id(connection, post_ids[:most]).values()]
    return features.inputs(found, workspace.settings.teacher_image_encoder)
