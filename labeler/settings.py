"""A project's settings: `labeler.toml`, overridden by `LABELER_SECTION__NAME` variables."""

import os
import re
import tomllib
from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator
from pydantic.fields import FieldInfo
from pydantic_settings import (
    BaseSettings,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
    SettingsError,
)

from labeler.core.errors import LabelerError
from labeler.core.fusion import Strategy
from labeler.core.picks import Order
from labeler.core.predictions import HARD_DELTA
from labeler.core.scheme import ENGLISH, AspectKinds, Scheme, Sentiment, check_names
from labeler.core.tasks import Task, TaskKind

SETTINGS_FILE = "labeler.toml"
_MULTILINGUAL_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
MULTILINGUAL_DEFAULTS = {
    "model": {"backbone": _MULTILINGUAL_ENCODER},
    "teachers": {
        "tagger": "FacebookAI/xlm-roberta-base",
        "entity_tagger": "",
        "sentiment": "sentence-transformers/paraphrase-multilingual-mpnet-base-v2",
        "categories": _MULTILINGUAL_ENCODER,
    },
}
"""They take the place of the defaults where `scheme.language` is not English."""
LOOPBACK_NAMES = ("127.0.0.1", "localhost", "::1")

_PREFIX = "LABELER_"
_OTHER_VARIABLES = ("PROJECT", "LOG_FORMAT", "CONTEXT_API_KEY", "TEACHERS_API_KEY")
_FROM_KUBERNETES = ("SERVICE_", "PORT")  # it sets these for a service that is called labeler


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class EndpointSettings(_Section):
    """The settings of a section that can use an OpenAI-compatible chat endpoint."""

    url: str = Field(
        default="", description="An OpenAI-compatible endpoint, up to `/v1`; empty for none"
    )
    concurrency: int = Field(
        default=4, ge=1, le=256, description="Requests at the endpoint at one time"
    )
    timeout_seconds: float = Field(default=120, gt=0, description="Longest wait for one request")
    retries: int = Field(default=4, ge=0, description="Further tries after 429, 5xx or a time-out")

    @field_validator("url")
    @classmethod
    def _plain_address(cls, url: str) -> str:
        """It appears in messages and logs, so it must hold no secret."""
        parts = urlsplit(url)
        is_plain = parts.hostname and parts.port != 0 and "@" not in parts.netloc
        if url and not (parts.scheme in ("http", "https") and is_plain and not parts.query):
            raise ValueError("give an address such as http://localhost:11434/v1, with no password")
        return url


class SchemeSettings(_Section):
    aspects: AspectKinds = Field(
        default="auto",
        description="What an aspect is, until labels show it: `names`, `things`, `both` or `auto`",
    )
    language: str = Field(
        default="",
        description="The posts' ISO 639 code, or `mul` for several; the first import records it",
    )
    labels: dict[str, str] = Field(
        default=dict.fromkeys(map(str, Sentiment), ""),
        description="From 2 to 12 names, in order, each with a description that may be empty",
    )
    categories: dict[str, str] = Field(
        default={}, description="Up to 50 names, each with a description that may be empty"
    )
    renamed: dict[str, str] = Field(
        default={}, description="Earlier names and what each is now; `labeler scheme` keeps it"
    )
    guideline: str = Field(
        default="", description="The text that annotators and the LLM teacher go by"
    )

    @property
    def value(self) -> Scheme:
        descriptions = {name: x for name, x in (self.labels | self.categories).items() if x}
        language = self.language or ENGLISH
        names = tuple(self.labels), tuple(self.categories)
        return Scheme(*names, descriptions, self.guideline, language, self.renamed)

    def changed(self, changes: Mapping[str, Any]) -> Self:
        try:
            return self.model_validate(self.model_dump() | dict(changes))
        except ValidationError as error:
            reason = error.errors()[0]["msg"].removeprefix("Value error, ")
            raise LabelerError(f"That scheme cannot be used: {reason}.") from None

    @field_validator("language")
    @classmethod
    def _code_alone(cls, given: str) -> str:
        match = re.fullmatch(r"(?:([a-z]{2,3})(?:[-_]\w+)*)?", given.lower())
        if match is None:
            raise ValueError(f"give the language as a code such as es or ja, not {given[:40]!r}")
        return match[1] or ""

    @field_validator("labels", "categories", mode="before")
    @classmethod
    def _without_descriptions(cls, given: object) -> object:
        if not isinstance(given, list | tuple):
            return given
        check_names(map(str, given))  # a repeat would not show in the table
        return dict.fromkeys(map(str, given), "")

    @model_validator(mode="after")
    def _is_usable(self) -> Self:
        self.value.check()
        return self


class ModelSettings(_Section):
    backbone: str = Field(
        default="facebook/bart-base",
        description="BART, or an encoder such as XLM-R: hub name or folder",
    )
    encoder_layers: int = Field(
        default=0, ge=0, description="How many of its encoder's layers GMP keeps; 0 keeps all"
    )
    decoder_layers: Annotated[int, Field(ge=0)] | Literal["auto"] = Field(
        default="auto",
        description="How many layers GMP's decoder has; 0 keeps all of BART's, "
        "and `auto` is two for BART and one for another encoder",
    )
    neuron_share: float = Field(
        default=0.5,
        gt=0,
        le=1,
        description="How much of BART's feed-forward layers a full retrain keeps; 1 keeps all",
    )
    image_encoder: str = Field(
        default="google/siglip-base-patch16-224", description="The model that reads pictures"
    )
    image_slots: int = Field(
        default=4, ge=0, le=16, description="Vectors per picture; 0 ignores pictures"
    )
    captioner: str = Field(
        default="",
        description="A vision-language model to caption pictures; empty for none",
    )
    captions: bool = Field(default=True, description="Whether GMP reads captions")
    prompt: bool = Field(default=True, description="Whether GMP has a prompt at all")
    aspect_prompt: bool = Field(
        default=True, description="Whether the prompt's aspect slots are generated"
    )
    sentiment_prompt: Literal["auto", "none", "shared", "distinct"] = Field(
        default="auto",
        description="Generated sentiment slots: `none`, `shared`, `distinct`; `auto` is per task",
    )
    multitask: bool = Field(
        default=True,
        description="Whether GMP predicts how many aspects a post has, to size its prompt",
    )
    encode_prompt: bool = Field(
        default=False, description="Encode the post again with its prompt, as the paper does"
    )
    device: Literal["auto", "cpu", "cuda", "mps"] = Field(
        default="auto",
        description="`cpu`, `cuda` or `mps`; `auto` uses a GPU for all but GMP's predictions",
    )


class TeacherSettings(EndpointSettings):
    enabled: bool = Field(
        default=True, description="Whether teachers pre-annotate at first and teach GMP"
    )
    tagger: str = Field(
        default="FacebookAI/roberta-base", description="An encoder that learns to tag aspects"
    )
    entity_tagger: str = Field(
        default="dslim/bert-base-NER",
        description="A named-entity tagger with B, I and O tags; empty for none",
    )
    categories: str = Field(
        default="sentence-transformers/all-MiniLM-L12-v2",
        description="A sentence encoder that matches aspects to categories",
    )
    sentiment: str = Field(
        default="google/flan-t5-large", description="An instruction-tuned T5, or a sentence encoder"
    )
    vlm: str = Field(
        default="", description="A vision-language model to judge sentiments in T5's place"
    )
    pool_size: int = Field(
        default=2000, ge=0, description="Most unlabelled posts that they score, and label for GMP"
    )
    cache_megabytes: int = Field(
        default=500, ge=1, description="Most of the database that their cached readings take"
    )
    llm: str = Field(
        default="", description="The chat model at `teachers.url`, to add as a teacher"
    )
    max_calls: int = Field(
        default=3000, ge=0, description="Most posts that this project asks the chat model about"
    )

    @model_validator(mode="after")
    def _has_both_or_neither(self) -> Self:
        if bool(self.url) != bool(self.llm):
            raise ValueError("give both url and llm, or neither")
        return self


class PictureSettings(_Section):
    trusted_hosts: tuple[str, ...] = Field(
        default=(), description="Hosts without a public address whose picture links are followed"
    )


class TrainingSettings(_Section):
    epochs: int = Field(
        default=15,
        ge=1,
        description="Training passes over your labels; fewer when unlabelled posts are used too",
    )
    max_steps: int = Field(
        default=800, ge=1, description="Most steps in each stage of training; it overrules `epochs`"
    )
    batch_size: int = Field(default=16, ge=1, description="Posts per step")
    learning_rate: float = Field(default=1.5e-4, gt=0, description="Peak rate of AdamW")
    count_loss_weight: float = Field(
        default=0.1, ge=0, description="λ, the aspect-number loss's weight"
    )
    seed: int = Field(
        default=0, ge=0, lt=2**32, description="Seed of the weights, order and dropout"
    )


class ContextSettings(EndpointSettings):
    enabled: bool = Field(
        default=True, description="Whether the loop gives hard posts contexts and second opinions"
    )
    generator: str = Field(
        default="HuggingFaceTB/SmolVLM-256M-Instruct",
        min_length=1,
        description="The vision-language model: hub name, folder, or its name at the endpoint",
    )
    show_local: bool = Field(
        default=False,
        description="Show annotators a local model's contexts, which are often made up",
    )
    template: str = Field(
        default="",
        description="What to ask for; empty: the one from `context --choose`, or `historical`",
    )
    alpha: float = Field(
        default=HARD_DELTA, ge=0, le=1, description="α: posts whose δ is no higher get a context"
    )
    max_tokens: int = Field(default=96, ge=1, le=8192, description="Longest context to generate")
    scorer: Literal["model", "teacher"] = Field(
        default="teacher", description="Who gives hard posts a second opinion: `teacher` or `model`"
    )
    strategy: Strategy = Field(
        default=Strategy.CONVEX,
        description="The fusion: `convex`, `average`, `max`, `js` or `cxmi`",
    )


class LoopSettings(_Section):
    retrain_every: int = Field(
        default=25, ge=1, description="New train labels that start a retrain"
    )
    min_dev_posts: int = Field(
        default=30,
        ge=1,
        description="Dev labels needed to compare models; the loop's first GMP waits for them",
    )
    keep_models: int = Field(
        default=3, ge=1, description="How many of the loop's newest models keep their files"
    )
    poll_seconds: float = Field(
        default=10, gt=0, description="Longest wait between looks at Label Studio"
    )


class QueueSettings(_Section):
    order: Order = Field(
        default=Order.GUIDED, description="`guided`, or for comparison `delta` or `random`"
    )
    seed: int = Field(default=0, ge=0, description="Seed of the queue's random choices")
    head: int = Field(
        default=200, ge=1, le=5000, description="Posts that Label Studio gets per ranking"
    )
    dev_target: int = Field(
        default=140,
        ge=0,
        description="Dev labels to collect; those posts are shown with no suggestions",
    )
    double_share: float = Field(
        default=0, ge=0, le=1, description="The share of posts that a second annotator labels too"
    )


class ServerSettings(_Section):
    host: str = Field(default="127.0.0.1", description="Address that the ML backend binds")
    port: int = Field(default=9090, ge=1, le=65535, description="Port of the ML backend")
    public_url: str = Field(
        default="", description="The ML backend's address as Label Studio sees it, if that differs"
    )
    studio_port: int = Field(
        default=8080, ge=1, le=65535, description="Port of `up`'s Label Studio"
    )


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix=_PREFIX, env_nested_delimiter="__", extra="forbid", frozen=True
    )

    task: TaskKind = Field(
        default=TaskKind.JMASA,
        description="What annotators label: `jmasa`, `mate`, `masc` or `sentence`",
    )
    database: str = Field(
        default="", description="SQLAlchemy URL; empty means `labeler.db` in the project"
    )
    cluster: str = Field(
        default="", description="A Ray cluster's address, for the models' batches; empty for none"
    )
    scheme: SchemeSettings = SchemeSettings()
    model: ModelSettings = ModelSettings()
    teachers: TeacherSettings = TeacherSettings()
    pictures: PictureSettings = PictureSettings()
    training: TrainingSettings = TrainingSettings()
    context: ContextSettings = ContextSettings()
    loop: LoopSettings = LoopSettings()
    queue: QueueSettings = QueueSettings()
    server: ServerSettings = ServerSettings()

    @property
    def labelling(self) -> Task:
        """The task, in the project's scheme."""
        return Task(self.task, self.scheme.value)

    @property
    def teacher_image_encoder(self) -> str | None:
        sees = self.labelling.judges_sentiment and self.model.image_slots
        return self.model.image_encoder if sees else None

    @model_validator(mode="before")
    @classmethod
    def _with_defaults_of_language(cls, given: dict[str, Any]) -> dict[str, Any]:
        scheme = given.get("scheme", {})
        language = (
            scheme.get("language") if isinstance(scheme, dict) else getattr(scheme, "language", "")
        )
        if re.split("[-_]", str(language or ENGLISH).lower())[0] == ENGLISH:
            return given
        return given | {
            name: defaults | given.get(name, {})
            for name, defaults in MULTILINGUAL_DEFAULTS.items()
            if isinstance(given.get(name, {}), dict)
        }

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        # The file arrives as keyword arguments, and the environment has to win over it.
        return env_settings, init_settings


def default_project_folder() -> Path:
    return Path(os.environ.get("LABELER_PROJECT") or "labeler-project")


def load_settings(folder: Path) -> Settings:
    """Read a project's settings. A folder without the file has the defaults."""
    path = folder / SETTINGS_FILE
    try:
        stored = tomllib.loads(path.read_text("utf-8-sig")) if path.exists() else {}
    except ValueError as error:
        raise LabelerError(f"{path} cannot be read: {error}. Correct it as UTF-8 TOML.") from None
    variables = _checked_variables()
    try:
        return Settings(**stored)
    except SettingsError as error:  # a variable that should hold a JSON list or object
        name = str(error).split('"')[1]
        given = next((y for x, y in variables.items() if x.partition(".")[0] == name), name)
        raise LabelerError(f"The variable {given} must hold JSON. Correct or unset it.") from None
    except ValidationError as error:
        problem = error.errors()[0]
        name = ".".join(map(str, problem["loc"][:2]))
        reason = "no such setting" if problem["type"] == "extra_forbidden" else problem["msg"]
        # A whole section can come from one variable, and a rule can span a section's settings.
        related = (x for x in variables if f"{x}.".startswith(f"{name}.") or x == problem["loc"][0])
        given = " or ".join(map(variables.__getitem__, related))
        place = f"the variable {given}" if given else path
        reason = reason.removeprefix("Value error, ")
        raise LabelerError(f"Setting {name}: {reason}. Correct it in {place}.") from None


def _checked_variables() -> dict[str, str]:
    """The settings that the environment gives, each with its variable. Refuses a misspelt one."""
    names = [*Settings.model_fields, *(name for name, _ in setting_fields())]
    known = {name.replace(".", "__").upper(): name for name in names}
    given = {}
    for variable in (x for x in os.environ if x.upper().startswith(_PREFIX)):
        rest = variable.upper().removeprefix(_PREFIX)
        if rest in known:
            given[known[rest]] = variable
        elif rest not in _OTHER_VARIABLES and not rest.startswith(_FROM_KUBERNETES):
            # A name that is unlike any of ours is probably another program's.
            close = get_close_matches(rest, [*known, *_OTHER_VARIABLES], 1, cutoff=0.7)
            if close or "__" in rest:
                remedy = f"Did you mean {_PREFIX}{close[0]}?" if close else "Unset it."
                raise LabelerError(f"The variable {variable} names no setting. {remedy}")
    return given


def setting_fields() -> Iterator[tuple[str, FieldInfo]]:
    """Every setting, by a name such as `task` or `loop.retrain_every`."""
    for name, field in Settings.model_fields.items():
        if isinstance(field.default, BaseModel):
            fields = type(field.default).model_fields
            # A section's own settings come before those that it shares with another.
            keys = sorted(fields, key=EndpointSettings.model_fields.__contains__)
            yield from ((f"{name}.{key}", fields[key]) for key in keys)
        else:
            yield name, field
