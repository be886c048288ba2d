"""Training GMP on labelled posts."""

import math
import random
from collections.abc import Iterator, Sequence
from dataclasses import replace

import torch
from transformers import get_linear_schedule_with_warmup

from labeler.backends.gmp.batch import make_targets
from labeler.backends.gmp.model import Gmp
from labeler.backends.gmp.network import Architecture
from labeler.backends.gmp.windows import Triple, Window
from labeler.backends.inputs import ModelInput
from labeler.backends.runtime import mixed_precision
from labeler.errors import LabelerError
from labeler.progress import Progress, silent
from labeler.settings import ModelSettings, TrainingSettings

Example = tuple[Window, list[Triple]]

_WARM_UP_SHARE = 0.1
_BATCHES_PER_SORT = 4
# Posts without a picture or caption are ordinary posts, so training has to meet some.
_DROPPED_PICTURE_SHARE = 0.2


def train(
    items: Sequence[ModelInput],
    model_settings: ModelSettings,
    settings: TrainingSettings,
    progress: Progress = silent,
) -> Gmp:
    """Train a new GMP from the backbone. The same items and seed give the same model on a CPU."""
    with torch.random.fork_rng():
        torch.manual_seed(settings.seed)
        architecture = _architecture_for(items, model_settings)
        model = Gmp.from_backbone(model_settings.backbone, architecture, model_settings.device)
        examples = [
            (window, window.triples(item.post.aspects or ()))
            for item in items
            for window in model.windows(item)
        ]
        _fit(model, examples, settings, progress)
    return model


def _architecture_for(items: Sequence[ModelInput], settings: ModelSettings) -> Architecture:
    """Leave out inputs that no label comes with: untrained, their layers would add only noise."""
    reads_captions = any(item.post.caption for item in items)
    features = next((x.image_features for x in items if x.image_features is not None), None)
    if features is None or not settings.image_slots:
        return Architecture(reads_captions=reads_captions)
    return Architecture(
        image_encoder=settings.image_encoder,
        image_features=len(features),
        image_slots=settings.image_slots,
        reads_captions=reads_captions,
    )


def _fit(
    model: Gmp, examples: Sequence[Example], settings: TrainingSettings, progress: Progress
) -> None:
    steps_per_epoch = math.ceil(len(examples) / settings.batch_size)
    epochs = max(1, min(settings.epochs, settings.max_steps // steps_per_epoch))
    steps = epochs * steps_per_epoch
    network = model.network.train()
    # A few hundred labels touch few of the embeddings, yet updating them is a quarter of the work.
    network.bart.shared.requires_grad_(False)
    weights = [weight for weight in network.parameters() if weight.requires_grad]
    optimiser = torch.optim.AdamW(weights, lr=settings.learning_rate, fused=True)
    schedule = get_linear_schedule_with_warmup(optimiser, round(_WARM_UP_SHARE * steps), steps)
    shuffler = random.Random(settings.seed)
    batches = (each for _ in range(epochs) for each in _epoch(examples, settings, shuffler))

    progress("Training", 0, steps)
    for step, batch in enumerate(batches, 1):
        windows, answers = zip(*batch, strict=True)
        targets = make_targets(answers, model.device)
        with mixed_precision(model.device):
            loss = network.loss(model.batch(windows), targets, settings.count_loss_weight)
        if not loss.isfinite():
            raise LabelerError("Training diverged. Lower the setting training.learning_rate.")
        loss.backward()
        torch.nn.utils.clip_grad_norm_(weights, 1.0, foreach=True)
        optimiser.step()
        schedule.step()
        optimiser.zero_grad()
        progress("Training", step, steps)


def _epoch(
    examples: Sequence[Example], settings: TrainingSettings, shuffler: random.Random
) -> Iterator[list[Example]]:
    """Shuffled batches, each of similar lengths so that little of it is padding."""
    shuffled = []
    for window, triples in shuffler.sample(examples, len(examples)):
        if shuffler.random() < _DROPPED_PICTURE_SHARE:
            window = replace(window, image_features=None)
        if shuffler.random() < _DROPPED_PICTURE_SHARE:
            window = replace(window, caption=())
        shuffled.append((window, triples))
    size = settings.batch_size
    for start in range(0, len(shuffled), size * _BATCHES_PER_SORT):
        pool = sorted(shuffled[start : start + size * _BATCHES_PER_SORT], key=lambda x: x[0].size)
        batches = [pool[first : first + size] for first in range(0, len(pool), size)]
        yield from shuffler.sample(batches, len(batches))
