"""Where a model comes from: the pretrained models that it used, and the GMP that it started as."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from labeler.backends.gmp.architecture import Architecture
from labeler.backends.hub import copy_files, gmp_models, model_files, origin_of, teacher_models
from labeler.core.errors import LabelerError
from labeler.models.facts import ENCODER_FOLDER, Facts
from labeler.models.versions import folder_of
from labeler.settings import Settings
from labeler.store.models import ModelRecord
from labeler.workspace import Workspace, partial_path


@dataclass(frozen=True, slots=True)
class Start:
    """A saved GMP that a retrain goes on from."""

    folder: Path
    image_encoder: str | None
    recorded: dict[str, Any]
    """What the new model's record inherits from it."""


def start_from_version(workspace: Workspace, parent: ModelRecord) -> Start:
    folder = folder_of(workspace, parent.version)
    design = Architecture.read(folder)
    added = {"continued_from": parent.name, "sources": sources_of(parent, design)}
    return Start(folder, design.image_encoder, parent.settings | added)


def start_from_export(workspace: Workspace, folder: Path) -> Start:
    """Its image encoder is copied into the project, so the folder is not needed afterwards."""
    from labeler.models.exported import Model

    model, task = Model(folder, device="cpu"), workspace.settings.labelling
    if model.task.kind is not task.kind:  # another scheme is no obstacle, as training follows
        raise LabelerError(
            f"{folder} holds a {model.task} model, and this is a {task} project. "
            "Name a model of the project's task."
        )
    encoder = None
    if Architecture.read(model.folder).image_encoder:
        files, content = model_files(model.folder / ENCODER_FOLDER), hashlib.sha256()
        for path in files:
            with path.open("rb") as file:
                content.update(hashlib.file_digest(file, "sha256").digest())
        copy = (workspace.models_folder / f"encoder-{content.hexdigest()[:16]}").absolute()
        if not copy.exists():
            with partial_path(copy) as partial:
                copy_files(files, partial)
        encoder = str(copy)
    recorded = {"task": task.kind, "continued_from": f"exported {model.name}"}
    return Start(model.folder, encoder, recorded | {"sources": Facts.read(model.folder).sources})


def sources_used(
    settings: Settings, start: Start | None, *, has_teachers: bool, has_pictures: bool
) -> list[Any]:
    """The models that a retrain has just used, to record for the model card."""
    teachers = settings.teachers
    is_taught = teachers.enabled and has_teachers
    found: list[Any] = [*map(origin_of, teacher_models(settings) if is_taught else ())]
    if is_taught and teachers.llm:
        found.append({"name": teachers.llm, "revision": None, "licence": None})
    if start is None:
        return [*map(origin_of, gmp_models(settings, has_pictures=has_pictures)), *found]
    inherited = start.recorded["sources"]
    return [*inherited, *(each for each in found if each not in inherited)]


def sources_of(record: ModelRecord, design: Architecture) -> list[Any]:
    """0.3.0 and earlier recorded only names, and today's revisions may not be those it had."""
    if "sources" in record.settings:
        return list(record.settings["sources"])
    teachers = record.settings.get("teachers") or {}
    names = [record.settings.get("backbone"), design.image_encoder]
    if teachers.get("enabled"):
        names += map(teachers.get, ("entity_tagger", "tagger") * design.task.finds_spans)
        names += [teachers.get("vlm") or teachers.get("sentiment")] * design.task.judges_sentiment
    return [origin_of(name) | {"revision": None} for name in names if name]
