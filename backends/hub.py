"""Saying what will be downloaded, before it is."""

import logging
from collections.abc import Iterable
from pathlib import Path

from huggingface_hub import constants, try_to_load_from_cache

from labeler.settings import Settings
from labeler.templates import download_sizes

logger = logging.getLogger(__name__)

_WEIGHTS = ("model.safetensors", "model.safetensors.index.json")
_announced: set[str] = set()


def models_of_retrain(settings: Settings, *, has_pictures: bool) -> list[str]:
    model, teachers, task = settings.model, settings.teachers, settings.task
    wanted = [
        (teachers.entity_tagger, teachers.enabled and task.finds_spans),
        (teachers.vlm or teachers.sentiment, teachers.enabled and task.judges_sentiment),
        (teachers.tagger, teachers.enabled and task.finds_spans),
        (model.backbone, True),
        (model.image_encoder, has_pictures and model.image_slots > 0),
        (model.captioner, has_pictures and model.captions),
    ]
    return [name for name, is_needed in wanted if name and is_needed]


def models_of_loop(settings: Settings, *, has_pictures: bool) -> list[str]:
    context = settings.context
    writer = [context.generator] if context.enabled and not context.url else []
    return [*models_of_retrain(settings, has_pictures=has_pictures), *writer]


def announce_downloads(names: Iterable[str]) -> None:
    """Name, once, those that are neither a folder nor in Hugging Face's cache."""
    missing = [x for x in dict.fromkeys(names) if x not in _announced and not _is_here(x)]
    if not missing or constants.HF_HUB_OFFLINE:
        return
    _announced.update(missing)
    sizes = download_sizes()
    listed = (f"{x} ({sizes[x]} GB)" if x in sizes else f"{x} (size unknown)" for x in missing)
    total = sum(sizes.get(name, 0) for name in missing)
    logger.info(
        "To download from Hugging Face into %s, once and when needed: %s.%s",
        constants.HF_HUB_CACHE,
        ", ".join(listed),
        f" That is {total:.1f} GB." if len(missing) > 1 and sizes.keys() >= {*missing} else "",
    )


def _is_here(name: str) -> bool:
    try:
        cached = (try_to_load_from_cache(name, file) for file in _WEIGHTS)
        return Path(name).exists() or any(isinstance(path, str) for path in cached)
    except ValueError:  # it is no hub name, and loading it will say so
        return True
