from copy import deepcopy

import pytest
import torch
from gmp_support import FULL, ITEMS, assert_served_alike, fresh_model, settings_for, train
from support import post

from labeler.backends import runtime
from labeler.backends.gmp import recipes
from labeler.backends.gmp.backbone import feed_forward_layers
from labeler.backends.gmp.calibration import loses
from labeler.backends.gmp.model import Gmp
from labeler.backends.gmp.narrowing import narrow
from labeler.core.predictions import PredictedAspect, Prediction
from labeler.core.progress import silent
from labeler.core.tasks import Task

WHOLE = 2 * 64
MANY = ITEMS * 17  # enough even for MASC, which learns nothing from posts with no aspect


def neurons(model):
    return [layer.fc1.out_features for layer in feed_forward_layers(model.network.bart)]


def outputs(bart, inputs):
    return bart(inputs_embeds=inputs, decoder_inputs_embeds=inputs).last_hidden_state


def narrowed(bart, share, inputs):
    copy = deepcopy(bart)
    narrow(copy, share, lambda x: (outputs(copy, x) * torch.randn_like(x)).sum(), inputs)
    return copy


def test_neurons_that_others_repeat_go_at_almost_no_cost(tiny_models):
    bart, inputs = fresh_model(tiny_models).network.bart, torch.randn(9, 8, 12, 48)
    for layer in feed_forward_layers(bart):
        layer.fc1.weight.data[32:] = layer.fc1.weight.data[:32]

    def error(share):
        smaller = narrowed(bart, share, inputs[1:])
        return (outputs(smaller, inputs[0]) - outputs(bart, inputs[0])).square().mean()

    assert error(0.55) < 1e-3 < error(0.2)


def test_a_layer_that_the_loss_ignores_gives_up_its_neurons_first(tiny_models):
    bart = fresh_model(tiny_models).network.bart
    bart.encoder.layers[0].final_layer_norm.weight.data *= 1e-3
    assert narrowed(bart, 0.6, torch.randn(8, 8, 12, 48)).config.neurons == [12, 64]


def test_a_retrain_keeps_half_of_the_neurons_and_all_that_it_learnt(tiny_models, tmp_path):
    model = train(MANY, tiny_models, epochs=5)
    assert sum(neurons(model)) == WHOLE / 2
    assert [x.likeliest for x in model.predict(ITEMS)] == [x.post.aspects for x in ITEMS]

    assert_served_alike(model, tmp_path)
    assert neurons(Gmp.load(tmp_path, "cpu")) == neurons(model)
    settings = settings_for(tiny_models, steps=3)
    assert neurons(recipes.full(MANY, [], settings, None, silent, tmp_path)) == neurons(model)
    assert neurons(recipes.quick(tmp_path, ITEMS, (), [], settings, silent)) == neurons(model)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
@pytest.mark.parametrize(
    "options",
    [{"task": "mate"}, {"task": "masc", "prompt": False}, {"encode_prompt": True}],
    ids=str,
)
def test_other_builds_are_narrowed_in_either_precision(
    tiny_models, tmp_path, monkeypatch, options, dtype
):
    monkeypatch.setattr(runtime, "compute_dtype", lambda _: dtype)
    model = train([FULL, *MANY], tiny_models, steps=3, **options)
    assert sum(neurons(model)) == WHOLE / 2
    assert_served_alike(model, tmp_path)


@pytest.mark.parametrize(("items", "share"), [(ITEMS, 0.5), (MANY, 1)], ids=["few posts", "asked"])
def test_it_can_stay_whole(tiny_models, items, share):
    assert sum(neurons(train(items, tiny_models, steps=3, neuron_share=share))) == WHOLE


@pytest.mark.parametrize(
    ("worse", "better", "is_loss"), [(0, 0, False), (3, 0, False), (9, 5, False), (9, 1, True)]
)
def test_int8_loses_only_by_more_than_chance(worse, better, is_loss):
    right, wrong = (Prediction((PredictedAspect(0, 4, {x: 1.0}),)) for x in ("POS", "NEG"))
    pairs = [(wrong, right)] * worse + [(right, wrong)] * better + [(right, right)] * 100
    labelled = [post("[Oslo+]")] * len(pairs)
    assert loses(labelled, *zip(*pairs, strict=True), Task.JMASA) is is_loss
