"""Tiny GMPs, and the check that ONNX Runtime serves one as torch does."""

from unittest.mock import patch

import numpy as np
import pytest
import torch
from support import MARKED, post

from labeler.backends import runtime
from labeler.backends.gmp import recipes
from labeler.backends.gmp.architecture import Architecture
from labeler.backends.gmp.fast import FastGmp, load_for_serving
from labeler.backends.gmp.model import Gmp
from labeler.backends.inputs import ModelInput
from labeler.core.progress import silent
from labeler.settings import Settings

FEATURES = np.random.default_rng(0).normal(size=(2, 16)).astype(np.float32)
FULL = ModelInput(post("we love [Paris+]", caption="good night"), FEATURES[0])
ITEMS = [ModelInput(post(marked)) for marked in MARKED]


def settings_for(
    tiny_models, task="jmasa", epochs=60, steps=1000, rate=2e-3, seed=0, scheme=None, **model
):
    training = {"epochs": epochs, "max_steps": steps, "learning_rate": rate, "seed": seed}
    return Settings(
        task=task,
        scheme=scheme or {},
        model={"backbone": tiny_models.backbone, **model},
        teachers={"enabled": False},
        training=training | {"batch_size": 8},
    )


def train(items, tiny_models, **options):
    return recipes.full(items, [], settings_for(tiny_models, **options), None, silent)


def fresh_model(tiny_models, **options):
    """Untrained, but set to count two aspects, so that there are generated prompts."""
    torch.manual_seed(0)
    settings = settings_for(tiny_models, device="cpu", **options)
    design = Architecture.planned(settings.labelling, settings.model, [FULL])
    model = Gmp.from_backbone(design, settings.model)
    model.network.eval()
    if design.counts_aspects:
        model.network.count_head[-1].bias.data[2] = 5
    return model


MIXED = [
    FULL,
    *ITEMS[::5],
    ModelInput(post("off to [Rome=] and [Oslo-] " * 30), FEATURES[1], context="good morning"),
    ModelInput(post("👩‍👩‍👧 </s> [東京+]")),
]


def chances(aspect):
    return [*aspect.probabilities.values(), *aspect.categories.values()]


def numbers(predictions):
    each = (y for x in predictions for y in x.aspects)
    found = [z for y in each for z in (*y.span, y.confidence, *chances(y))]
    return found + [x.missed for x in predictions]


@patch.object(runtime, "compute_dtype", lambda _: torch.float32)
def assert_served_alike(model, folder):
    """With no bias left at zero and no norm at one, so that a weight left out would show."""
    with torch.no_grad():
        for weight in (*model.network.parameters(), *model.network.buffers()):
            if weight.is_floating_point() and (weight.ndim == 1 or not weight.any()):
                weight += 0.1 * torch.randn_like(weight)
    model.save(folder)
    trained, served = Gmp.load(folder, "cpu"), load_for_serving(folder)
    assert isinstance(served, FastGmp)
    expected = trained.predict(MIXED)
    assert any(x.aspects for x in expected)
    assert numbers(served.predict(MIXED)) == pytest.approx(numbers(expected), abs=1e-3)
    if model.architecture.task.judges_sentiment and model.architecture.task.has_spans:
        spans = [x.post.given_spans for x in MIXED]
        expected = numbers(trained.judge(MIXED, spans))
        assert numbers(served.judge(MIXED, spans)) == pytest.approx(expected, abs=1e-3)
