"""Which model serves, where its files are, and when the next one is due."""

from pathlib import Path
from typing import Literal

from sqlalchemy import Connection

from labeler.core.errors import LabelerError
from labeler.core.posts import Role
from labeler.store import models, posts
from labeler.workspace import Workspace


def serving_version(workspace: Workspace) -> int | None:
    with workspace.database.read() as connection:
        return workspace.serving_version(connection)


def required_version(workspace: Workspace) -> int:
    if (version := serving_version(workspace)) is None:
        raise LabelerError("There is no model yet. Add some labels and run `labeler retrain`.")
    return version


def folder_of(workspace: Workspace, version: int) -> Path:
    name = models.model_name(version)
    with workspace.database.read() as connection:
        if not models.model_of(connection, version).has_weights:
            raise LabelerError(f"The weights of {name} were removed. Choose a newer model.")
    return workspace.models_folder / name


def labels_since_training(connection: Connection) -> int:
    """Train labels that no model has been offered, whether or not that model came to serve."""
    last_seen = max((each.last_revision_id for each in models.list_models(connection)), default=0)
    return posts.count_labelled(connection, Role.TRAIN, after_revision=last_seen)


def due_recipe(workspace: Workspace) -> Literal["full", "quick"]:
    """A full retrain each time that the labels have doubled, and quick ones in between."""
    with workspace.database.read() as connection:
        taught = [each.labels for each in models.list_models(connection) if each.recipe != "quick"]
        labels = posts.count_labelled(connection, Role.TRAIN)
    return "quick" if labels < 2 * max(taught, default=0) else "full"
