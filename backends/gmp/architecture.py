"""`gmp.json`: how a saved GMP is built and read. Defaults are those of the first format."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self

from pydantic import BaseModel, Field

from labeler.backends.gmp.batch import FIRST_LABEL
from labeler.backends.inputs import ModelInput
from labeler.core.predictions import Calibration
from labeler.core.scheme import Scheme
from labeler.core.tasks import Task, TaskKind

if TYPE_CHECKING:
    from labeler.settings import ModelSettings

_FILE = "gmp.json"
VOTE_SCALE = 16  # lets a few hundred steps reach the size of weights that a regression finds
WEIGHTS_FILE = "gmp.safetensors"
MODEL_FILES = (_FILE, WEIGHTS_FILE, "config.json", "tokenizer.json", "tokenizer_config.json")


class Architecture(BaseModel, frozen=True):
    kind: TaskKind = Field(default=TaskKind.JMASA, alias="task")
    scheme: Scheme = Scheme()
    """Without the guideline, which GMP does not read, and which may quote posts."""
    image_encoder: str | None = None
    image_features: int = 0
    image_slots: int = 0
    reads_captions: bool = False
    prompt: bool = True
    counts_aspects: bool = True
    aspect_prompt: bool = True
    sentiment_prompt: Literal["none", "shared", "distinct"] = "none"
    encodes_prompt: bool = True
    """If not, the decoder attends to the prompt directly, and one encoder pass serves all."""
    contextual_pointer: bool = False
    """Whether the pointer is fed, and compares, words as the encoder read them in their post."""
    ordered_pointer: bool = False
    """Whether the pointer asks of each word in turn if it belongs to an aspect."""
    picture_votes: bool = False
    """Whether the image features also add straight to the labels' logits."""
    picture_weight: float = 1.0
    """How much of that vote counts, as chosen on dev. At 0 the picture is not read at all."""
    temperature: float = 1.0
    """With the bias, the model's `Calibration`."""
    sentiment_bias: tuple[float, ...] = Calibration().bias
    int8: bool = False
    """Whether it is served in int8, which was found to be no worse than float for these weights."""

    @classmethod
    def planned(cls, task: Task, settings: ModelSettings, items: Sequence[ModelInput]) -> Self:
        """Leave out inputs that no label comes with: untrained, they would add only noise."""
        features = next((x.image_features for x in items if x.image_features is not None), None)
        size = len(features) if features is not None and settings.image_slots else 0
        sentiment_prompt = settings.sentiment_prompt
        if sentiment_prompt == "auto":  # as the paper's ablation favours
            sentiment_prompt = "none" if task.finds_spans else "shared"
        return cls(
            task=task.kind,
            scheme=replace(task.scheme, guideline=""),
            image_encoder=settings.image_encoder if size else None,
            image_features=size,
            image_slots=settings.image_slots if size else 0,
            reads_captions=settings.captions and any(item.post.caption for item in items),
            prompt=settings.prompt,
            counts_aspects=settings.multitask and task.finds_spans,
            aspect_prompt=settings.prompt and settings.aspect_prompt and task.finds_spans,
            sentiment_prompt=(
                sentiment_prompt if settings.prompt and task.judges_sentiment else "none"
            ),
            encodes_prompt=settings.encode_prompt,
            contextual_pointer=True,
            ordered_pointer=True,
            picture_votes=bool(size) and task.judges_sentiment,
        )

    @classmethod
    def read(cls, folder: Path) -> Self:
        return cls.model_validate_json((folder / _FILE).read_bytes())

    def write(self, folder: Path) -> None:
        (folder / _FILE).write_text(self.model_dump_json(indent=2, by_alias=True), "utf-8")

    @property
    def task(self) -> Task:
        return Task(self.kind, self.scheme)

    def with_scheme(self, scheme: Scheme) -> Self:
        changes = {"scheme": replace(scheme, guideline=""), "sentiment_bias": ()}
        return self.model_copy(update=changes)

    def calibrated(self, calibration: Calibration) -> Self:
        fitted = {"temperature": calibration.temperature, "sentiment_bias": calibration.bias}
        return self.model_copy(update=fitted)

    @property
    def first_word(self) -> int:
        """The symbol of a window's first word. MATE too has the labels' symbols."""
        return FIRST_LABEL + len(self.scheme.labels)

    @property
    def steps_per_aspect(self) -> int:
        """The pointer writes the first word, the last word and then a label, if there is anything
        to judge. The categories are read from the state that chooses the label.
        """
        return 2 + (self.kind is not TaskKind.MATE or bool(self.scheme.categories))
