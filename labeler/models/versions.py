"""Which model serves, where its files are, and when the next one is due."""

from pathlib import Path
from typing import Literal

from sqlalchemy import Connection

from labeler.core.errors import LabelerError
from labeler.core.posts import Role
from labeler.store import models, posts
from labeler.workspace import Workspace

_MAIN_FILES = ("config.json", "gmp.json", "gmp.safetensors", "tokenizer.json")
_GROWTH_BETWEEN_TRIES = 1.5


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


def file_sizes(folder: Path) -> dict[str, int]:
    return {each.name: each.stat().st_size for each in sorted(folder.glob("*"))}


def damage(workspace: Workspace, model: models.ModelRecord) -> str | None:
    """What is wrong with a model's files, as far as their sizes show."""
    if not model.has_weights:
        return None
    folder = workspace.models_folder / model.name
    found = file_sizes(folder)
    # Earlier releases recorded no sizes.
    saved = model.settings.get("files") or {name: found.get(name) or 1 for name in _MAIN_FILES}
    for name, size in saved.items():
        if found.get(name) != size:
            state = "has the wrong size" if name in found else "is missing"
            return (
                f"{model.name} is damaged: {folder / name} {state}. Restore it, run "
                "`labeler retrain`, or choose another model with `labeler models use`."
            )
    return None


def labels_since_training(connection: Connection) -> int:
    """Train labels that no model has been offered, whether or not that model came to serve."""
    last_seen = max((each.last_revision_id for each in models.list_models(connection)), default=0)
    return posts.count_labelled(connection, Role.TRAIN, after_revision=last_seen)


def is_retrain_due(workspace: Workspace) -> bool:
    """Whether the loop should retrain without being asked."""
    loop = workspace.settings.loop
    with workspace.database.read() as connection:
        if labels_since_training(connection) < loop.retrain_every:
            return False
        if workspace.serving_version(connection) != models.TEACHERS:
            return True
        # The teachers learn from each label, so a GMP is of use only if it can be shown to be no
        # worse. Each try is a full retrain, so one that lost is not repeated soon.
        tried = max((each.labels for each in models.list_models(connection)), default=0)
        train, dev = (posts.count_labelled(connection, role) for role in (Role.TRAIN, Role.DEV))
    return dev >= loop.min_dev_posts and train >= _GROWTH_BETWEEN_TRIES * tried


def due_recipe(workspace: Workspace) -> Literal["full", "quick"]:
    """A full retrain each time that the labels have doubled, and quick ones in between."""
    with workspace.database.read() as connection:
        taught = [each.labels for each in models.list_models(connection) if each.recipe != "quick"]
        labels = posts.count_labelled(connection, Role.TRAIN)
    return "quick" if labels < 2 * max(taught, default=0) else "full"
