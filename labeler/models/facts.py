"""`labeler.json`, which marks a folder as an exported model."""

from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ValidationError

from labeler.core.errors import LabelerError
from labeler.core.metrics import Scores
from labeler.core.scheme import ENGLISH
from labeler.core.tasks import TaskKind

FACTS_FILE = "labeler.json"
ENCODER_FOLDER = "image_encoder"
REMEDY = "Copy the whole folder again, or export it again."


class Facts(BaseModel, frozen=True, defer_build=True):  # or every command would wait for it
    """What the model card says, for programs."""

    format: Literal[1] = 1
    name: str
    labeler_version: str
    task: TaskKind
    scheme: dict[str, str]
    """Each label, with its description."""
    categories: dict[str, str] = {}
    """The same for its categories."""
    language: str = ENGLISH
    train_labels: int
    dev_scores: Scores | None
    sources: list[dict[str, str | None]]
    """The models that it was made from, each with `name`, `revision` and `licence`."""

    @classmethod
    def read(cls, folder: Path) -> Self:
        if not (folder / FACTS_FILE).is_file():
            problem = f"has no {FACTS_FILE}" if folder.is_dir() else "is not a folder"
            raise LabelerError(f"{folder} {problem}. Name one that `labeler models export` wrote.")
        try:
            return cls.model_validate_json((folder / FACTS_FILE).read_bytes())
        except ValidationError:
            raise LabelerError(
                f"{folder / FACTS_FILE} is damaged, or is from a newer labeler. {REMEDY}"
            ) from None
