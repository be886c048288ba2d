"""Pretrained models: which are needed, and getting them from Hugging Face's hub or its cache.

A model is named by its folder, as `owner/name`, or as `owner/name@revision`.
"""

import json
import logging
import re
import shutil
from collections.abc import Iterable
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any, TypedDict

from huggingface_hub import constants, snapshot_download, try_to_load_from_cache
from huggingface_hub.utils.tqdm import disable_progress_bars

from labeler.backends.load_errors import load_error
from labeler.settings import Settings
from labeler.templates import download_sizes

logger = logging.getLogger(__name__)

_PATTERNS = (
    "*.json",
    "*.txt",
    "*.model",
    "*.codes",
    "*.jinja",
    "README.md",
    "model*.safetensors",
)
"""The files that loading a model can need. Weights in other formats are never fetched."""

_WEIGHTS = ("model.safetensors", "model.safetensors.index.json")
_LICENCE = re.compile(r"^license:\s*(?:- )?['\"]?([\w.+-]+)", re.MULTILINE)
_announced: set[str] = set()

# Set to "for ever", as it is behind some mirrors, it overflows the HTTP client's wait for a socket.
constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, 24 * 3600)


class Origin(TypedDict):
    """What a model card says about a pretrained model."""

    name: str
    revision: str | None
    licence: str | None


def teacher_models(settings: Settings) -> list[str]:
    teachers, task = settings.teachers, settings.labelling
    wanted = [
        (teachers.entity_tagger, task.finds_spans),
        (teachers.vlm or teachers.sentiment, task.judges_sentiment),
        (teachers.tagger, task.finds_spans or bool(task.categories)),
        (teachers.categories, bool(task.categories)),
    ]
    return [name for name, is_needed in wanted if name and is_needed and teachers.enabled]


def gmp_models(settings: Settings, *, has_pictures: bool) -> list[str]:
    model = settings.model
    wanted = [
        (model.backbone, True),
        (model.image_encoder, has_pictures and model.image_slots > 0),
        (model.captioner, has_pictures and model.captions),
    ]
    return [name for name, is_needed in wanted if name and is_needed]


def models_of_retrain(settings: Settings, *, has_pictures: bool) -> list[str]:
    return [*teacher_models(settings), *gmp_models(settings, has_pictures=has_pictures)]


def models_of_loop(settings: Settings, *, has_pictures: bool) -> list[str]:
    context = settings.context
    writer = [context.generator] if context.enabled and not context.url else []
    return [*models_of_retrain(settings, has_pictures=has_pictures), *writer]


def model_folder(name: str, remedy: str = "Check the name and the connection.") -> Path:
    """Where a model's files are, once they are downloaded. With no connection, the cache serves."""
    if Path(name).exists():
        return Path(name)
    repository, _, revision = name.partition("@")
    if repository.count("/") > 1 or repository.startswith(("/", ".")):
        raise load_error(name, "there is no such folder", remedy)
    announce_downloads([name])
    cached = _cached_folder(name)
    try:
        with disable_progress_bars() if cached else nullcontext():
            wanted: dict[str, Any] = {"allow_patterns": [*_PATTERNS], "ignore_patterns": "*/*"}
            folder = Path(snapshot_download(repository, revision=revision or None, **wanted))
    except Exception as error:  # the hub's library passes on those of its HTTP client too
        if cached:  # it may lack only files that loading does not need, such as the README
            return cached
        if constants.HF_HUB_OFFLINE:
            remedy = "Run `labeler download` with a connection, and without HF_HUB_OFFLINE."
            raise load_error(name, "it is not downloaded", remedy) from error
        raise load_error(name, error, remedy) from error
    if not any((folder / file).exists() for file in _WEIGHTS):
        raise load_error(name, "it has no safetensors weights, the only kind that is read", remedy)
    return folder


def model_files(folder: Path) -> list[Path]:
    return sorted(path for pattern in _PATTERNS for path in folder.glob(pattern))


def copy_files(files: Iterable[Path], folder: Path) -> None:
    """Without their modes, since some libraries save weights that only the owner can read."""
    folder.mkdir(parents=True, exist_ok=True)
    for file in files:
        shutil.copyfile(file, folder / file.name)


def download_models(settings: Settings, *, has_pictures: bool) -> dict[str, Path]:
    """Every model that the settings name, with the folder that it is now in."""
    names = models_of_loop(settings, has_pictures=has_pictures)
    announce_downloads(names)
    return {name: model_folder(name) for name in dict.fromkeys(names)}


def _cached_folder(name: str) -> Path | None:
    repository, _, revision = name.partition("@")
    for file in _WEIGHTS:
        with suppress(ValueError):  # it is no hub name, and loading it will say so
            path = try_to_load_from_cache(repository, file, revision=revision or None)
            if isinstance(path, str) and _has_every_shard(Path(path)):
                return Path(path).parent
    return None


def _has_every_shard(weights: Path) -> bool:
    """A download that was interrupted may have left the index and only some of its files."""
    is_index = weights.suffix == ".json"
    shards = json.loads(weights.read_bytes()).get("weight_map", {}).values() if is_index else ()
    return all(weights.with_name(name).exists() for name in set(shards))


def origin_of(name: str) -> Origin:
    """As far as the files on this machine show. A folder's path is private, and is left out."""
    is_folder = Path(name).exists() or Path(name).is_absolute()
    folder = Path(name) if is_folder else _cached_folder(name)
    licence = None
    if folder and (card := folder / "README.md").is_file():
        licence = _LICENCE.search(card.read_text("utf-8", "replace"))
    return Origin(
        name=Path(name).name if is_folder else name.partition("@")[0],
        revision=folder.name if folder and not is_folder else None,
        licence=licence[1] if licence else None,
    )


def announce_downloads(names: Iterable[str]) -> None:
    """Name, once, those that are neither a folder nor in Hugging Face's cache."""
    missing = [x for x in dict.fromkeys(names) if x not in _announced and not _is_here(x)]
    if not missing or constants.HF_HUB_OFFLINE:
        return
    _announced.update(missing)
    known = download_sizes()
    sizes = {x: known[name] for x in missing if (name := x.partition("@")[0]) in known}
    listed = (f"{x} ({sizes[x]} GB)" if x in sizes else f"{x} (size unknown)" for x in missing)
    total = sum(sizes.get(name, 0) for name in missing)
    logger.info(
        "To download from Hugging Face into %s, once and when needed: %s.%s",
        constants.HF_HUB_CACHE,
        ", ".join(listed),
        f" That is {total:.1f} GB." if len(missing) > 1 and sizes.keys() >= {*missing} else "",
    )


def _is_here(name: str) -> bool:
    return Path(name).exists() or _cached_folder(name) is not None
