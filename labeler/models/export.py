"""Writing a model to a folder that stands alone."""

import re
from importlib import metadata
from pathlib import Path

from labeler.backends.gmp.architecture import MODEL_FILES, Architecture
from labeler.backends.hub import copy_files, model_files, model_folder
from labeler.core.errors import LabelerError
from labeler.core.posts import one_line
from labeler.models.exported import Model
from labeler.models.facts import ENCODER_FOLDER, FACTS_FILE, Facts
from labeler.models.origins import sources_of
from labeler.models.versions import folder_of
from labeler.store import models
from labeler.store.models import ModelRecord
from labeler.templates import rendered
from labeler.workspace import Workspace, partial_path


def export_model(workspace: Workspace, version: int | None, target: Path) -> str:
    """Return the model's name. `target` appears whole or not at all."""
    if version is None or version == models.TEACHERS:
        with workspace.database.read() as connection:
            usable = [each.name for each in models.list_models(connection) if each.has_weights]
        remedy = f"Give --model {usable[-1]}, or run" if usable else "Run"
        raise LabelerError(f"Only a GMP can be exported. {remedy} `labeler retrain` to make one.")
    if target.exists() and not (target.is_dir() and not any(target.iterdir())):
        raise LabelerError(f"{target} is in use. Name a new or empty folder.")
    source = folder_of(workspace, version)
    with workspace.database.read() as connection:
        record = models.model_of(connection, version)
    with partial_path(target) as folder:
        copy_files([source / name for name in MODEL_FILES], folder)
        design = Architecture.read(folder)
        facts = _facts(record, design)
        if design.image_encoder:
            copy_files(model_files(model_folder(design.image_encoder)), folder / ENCODER_FOLDER)
            design.model_copy(update={"image_encoder": ENCODER_FOLDER}).write(folder)
        (folder / FACTS_FILE).write_text(facts.model_dump_json(indent=2) + "\n", "utf-8")
        card = rendered("model_card.md", facts=facts, design=design, cell=_as_cell)
        (folder / "README.md").write_text(card, "utf-8")
        Model(folder, device="cpu")  # a damaged model must not ship
    return record.name


def _as_cell(text: str) -> str:
    """A team's own words, which must stay text in a Markdown table."""
    return re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", one_line(text))


def _facts(record: ModelRecord, design: Architecture) -> Facts:
    task, scheme = design.task, design.scheme
    return Facts(
        name=record.name,
        labeler_version=metadata.version("labeler"),
        task=design.kind,
        scheme={label: scheme.description(label) for label in task.labels},
        categories={name: scheme.description(name) for name in task.categories},
        language=scheme.language,
        train_labels=record.labels,
        dev_scores=record.dev_scores,
        sources=sources_of(record, design),
    )
