"""A saved GMP, and the labels that a model learnt from."""

from labeler.backends.inputs import ModelInput
from labeler.backends.protocols import Predictor
from labeler.core.errors import LabelerError
from labeler.core.posts import digest
from labeler.models.features import FeatureSource
from labeler.models.versions import folder_of
from labeler.store import models, posts
from labeler.workspace import Workspace


def load_gmp(workspace: Workspace, version: int) -> Predictor:
    from labeler.backends.gmp.fast import load_for_serving

    settings = workspace.settings
    model = load_for_serving(folder_of(workspace, version), settings.model.device)
    if (task := model.architecture.kind) is not settings.task:
        raise LabelerError(
            f"{models.model_name(version)} was trained for {task}, and the setting task is "
            f"now {settings.task}. Change it back, or retrain."
        )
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
