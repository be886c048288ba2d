import shutil
from dataclasses import replace
from itertools import pairwise, product

import numpy as np
import pytest
import torch
from gmp_support import FEATURES, FULL, ITEMS, assert_served_alike, fresh_model, numbers, train
from hypothesis import given
from hypothesis import strategies as st
from support import post
from transformers import BartConfig, BartModel

from labeler import Post, Sentiment
from labeler.backends import runtime
from labeler.backends.gmp.architecture import Architecture
from labeler.backends.gmp.batch import STOP
from labeler.backends.gmp.calibration import calibrate, fitted_calibration
from labeler.backends.gmp.decoding import allowed_symbols
from labeler.backends.gmp.examples import example_of, stack_answers
from labeler.backends.gmp.fast import load_for_serving
from labeler.backends.gmp.graph import Graph, quantised
from labeler.backends.gmp.model import Gmp
from labeler.backends.inputs import Lesson, ModelInput
from labeler.backends.words import WINDOW_TOKENS, WORD_TOKENS, Word, cut_into_windows
from labeler.core.predictions import Calibration, PredictedAspect, Prediction
from labeler.core.tasks import Task, TaskKind
from labeler.settings import ModelSettings

FIRST_WORD = Architecture().first_word


@pytest.fixture(params=[False, True], ids=["one pass", "two passes"])
def model(tiny_models, request):
    return fresh_model(tiny_models, encode_prompt=request.param)


@pytest.fixture(scope="module")
def untrained(tiny_models):
    return fresh_model(tiny_models)


@pytest.fixture(scope="module")
def fitted(tiny_models):
    return train(ITEMS, tiny_models)


def logits(model, *items):
    """Those of the first item, at every step of writing one aspect."""
    windows = [window for item in items for window in model.windows(item)]
    written = torch.tensor([[FIRST_WORD, FIRST_WORD, 1]] * len(windows))
    with torch.no_grad():
        found = all_logits(model, windows, written)[0]
    return found[found.isfinite()]


def all_logits(model, windows, written):
    memory, _ = model.network.encode(model.batch(windows))
    return model.network.next_logits(memory, written, model.network.decoded(memory, written))


def differ(first, second):
    return (first - second).abs().max() > 1e-4


def test_the_image_changes_the_logits(model):
    assert not differ(logits(model, FULL), logits(model, FULL))
    assert differ(logits(model, FULL), logits(model, replace(FULL, image_features=FEATURES[1])))


def test_the_caption_changes_the_logits(model):
    other = replace(FULL, post=replace(FULL.post, caption="good morning"))
    assert differ(logits(model, FULL), logits(model, other))


def test_the_generated_prompts_change_the_logits(model):
    before = logits(model, FULL)
    model.network.aspect_prompts[0].weight.data.neg_()
    assert differ(before, logits(model, FULL))


def test_the_predicted_count_changes_the_logits(model):
    before = logits(model, FULL)
    model.network.count_head[-1].bias.data[3] = 50
    assert differ(before, logits(model, FULL))


def backward(model, count_weight):
    [window] = model.windows(FULL)
    design = model.architecture
    example = example_of(Lesson.from_label(FULL, design.task.labels), window, design)
    answers = stack_answers([example], model.device)
    loss = model.network.loss(model.batch([example.window]), answers, count_weight)
    loss.backward()
    return loss.item()


ABLATIONS = [
    ("jmasa", {"sentiment_prompt": "shared"}),
    *product(["jmasa", "mate"], [{"multitask": False}, {"aspect_prompt": False}]),
    *product(
        ["jmasa", "mate", "masc"], [{"image_slots": 0}, {"captions": False}, {"prompt": False}]
    ),
    ("masc", {"sentiment_prompt": "distinct"}),
    ("masc", {"sentiment_prompt": "none"}),
]


@pytest.mark.parametrize(("task", "change"), ABLATIONS, ids=str)
def test_each_ablation_is_another_model_that_trains_and_loads(tiny_models, tmp_path, task, change):
    whole, ablated = (fresh_model(tiny_models, task=task, **x) for x in ({}, change))
    weights = whole.network.state_dict()
    for name, weight in ablated.network.state_dict().items():
        if name in weights and weights[name].shape == weight.shape:
            weight.copy_(weights[name])
    assert backward(whole, 0.1) != backward(ablated, 0.1)
    for each in (whole, ablated):
        assert [name for name, x in each.network.named_parameters() if x.grad is None] == []
    ablated.save(tmp_path)
    assert Gmp.load(tmp_path, "cpu").architecture == ablated.architecture


@pytest.mark.parametrize(
    ("task", "streams"),
    [
        ("jmasa", {"count_head", "aspect_prompts"}),
        ("mate", {"count_head", "aspect_prompts"}),
        ("masc", {"sentiment_prompts"}),
    ],
)
def test_each_task_has_its_own_streams_and_trains_them(tiny_models, task, streams):
    model = fresh_model(tiny_models, task=task)
    backward(model, 0.1)
    parts = {x: y for x, y in model.network.named_children() if x.endswith(("head", "prompts"))}
    assert parts.keys() == streams
    assert all(next(part.parameters()).grad.any() for part in parts.values())


def test_a_teachers_doubt_becomes_the_pointers_targets(untrained):
    item = ModelInput(Post("", "to New York"))
    tags = np.array([[0.9, 0.1, 0], [0.2, 0.8, 0], [0.3, 0.1, 0.6]], np.float32)
    answer = Prediction(
        (PredictedAspect(3, 11, dict(zip(Sentiment, [0.3, 0.5, 0.2], strict=True))),)
    )
    example = example_of(Lesson(item, answer, tags), untrained.windows(item)[0], Architecture())
    assert example.written == [FIRST_WORD + 1, FIRST_WORD + 2, 2]
    expected = [
        [0.162, 0, 0, 0, 0.1, 0.72, 0.018],
        [0, 0, 0, 0, 0, 0.4, 0.6],
        [0, 0.3, 0.5, 0.2, 0, 0, 0],
        [1, 0, 0, 0, 0, 0, 0],
    ]
    assert example.targets == pytest.approx(np.array(expected), abs=1e-6)


def test_calibration_brings_confidence_down_to_accuracy():
    labelled = [post("[Oslo+]")] * 140 + [post("[Oslo=]"), post("[Oslo-]")] * 30
    chances = np.array([0.98, 0.01, 0.01])
    found = Prediction((PredictedAspect(0, 4, dict(zip(Sentiment, chances, strict=True))),))
    cooled = fitted_calibration(labelled, [found] * 200).of(found.aspects[0].probabilities)
    assert fitted_calibration([], []) == Calibration()
    assert cooled[Sentiment.POS] == pytest.approx(0.7, abs=0.03)


def test_the_pointers_loss_reaches_the_image_the_caption_and_the_prompts(model):
    backward(model, count_weight=0)
    network = model.network
    assert network.image_projection[-1].weight.grad.abs().sum() > 0
    caption_tokens = list(model.windows(FULL)[0].caption)
    assert network.bart.shared.weight.grad[caption_tokens].abs().sum(1).min() > 0
    per_aspect = network.aspect_prompts[0].weight.grad.unflatten(0, (5, -1)).abs().sum((1, 2))
    assert (per_aspect > 0).tolist() == [True, True, False, False, False]


def test_the_multitask_loss_reaches_every_weight(model):
    backward(model, count_weight=0.1)
    assert [name for name, x in model.network.named_parameters() if x.grad is None] == []
    assert model.network.count_head[0].weight.grad.abs().sum() > 0


def test_a_posts_logits_do_not_depend_on_its_batch(model):
    longer = ModelInput(post("off to [Rome=] " * 9), FEATURES[1])
    assert not differ(logits(model, FULL), logits(model, FULL, longer, ITEMS[0]))


def test_the_grammar():
    written = np.array([[FIRST_WORD + 1, FIRST_WORD + 2, 1]])
    allowed = allowed_symbols(written, np.array([[True] * 4 + [False]]), Architecture())[0]
    words = [FIRST_WORD + index for index in range(4)]
    steps = [np.flatnonzero(step).tolist() for step in allowed]
    assert steps == [[STOP, *words], words[1:], [1, 2, 3], [STOP, words[3]]]


@given(st.lists(st.text(max_size=40), max_size=3))
def test_even_an_untrained_model_writes_only_valid_aspects(untrained, texts):
    predictions = untrained.predict([ModelInput(Post("", text)) for text in texts])
    for text, prediction in zip(texts, predictions, strict=True):
        assert all(a.end <= b.start for a, b in pairwise(prediction.aspects))
        for aspect in prediction.aspects:
            assert 0 <= aspect.start < aspect.end <= len(text)
            assert sum(aspect.probabilities.values()) == pytest.approx(1, abs=1e-5)


def test_cached_decoding_agrees_with_teacher_forcing(untrained, monkeypatch):
    monkeypatch.setattr(runtime, "compute_dtype", lambda _: torch.float32)
    items = [FULL, *ITEMS[::5]]
    predictions = untrained.predict(items)
    assert len({len(each.aspects) for each in predictions}) > 1  # rows leave the batch in turn
    for item, prediction in zip(items, predictions, strict=True):
        [window] = untrained.windows(item)
        example = example_of(Lesson(item, prediction), window, Architecture())
        written = stack_answers([example], untrained.device).written
        with torch.no_grad():
            expected = all_logits(untrained, [window], written)[0, 2::3].softmax(-1)[:, 1:4]
        found = [value for x in prediction.aspects for value in x.probabilities.values()]
        assert found == pytest.approx(expected.flatten().tolist(), abs=1e-4)


@pytest.mark.parametrize(
    ("task", "change"), [*ABLATIONS, *product(TaskKind, [{}, {"encode_prompt": True}])], ids=str
)
def test_onnx_runtime_answers_as_torch_does(tiny_models, tmp_path, task, change):
    assert_served_alike(fresh_model(tiny_models, task=task, **change), tmp_path)


@pytest.mark.parametrize("activation", ["gelu_new", "relu"])
def test_other_barts_are_served_alike(tiny_models, tmp_path, activation):
    folder = shutil.copytree(tiny_models.backbone, tmp_path / "bart")
    changes = {"encoder_layers": 2, "decoder_layers": 2, "decoder_attention_heads": 4}
    changes |= {"scale_embedding": True, "activation_function": activation}
    BartModel(BartConfig.from_pretrained(folder, **changes)).save_pretrained(folder)
    design = Architecture.planned(Task.JMASA, ModelSettings(), [FULL])
    plain = design.model_copy(update={"contextual_pointer": False, "ordered_pointer": False})
    settings = ModelSettings(backbone=str(folder), decoder_layers=0, device="cpu")
    model = Gmp.from_backbone(plain, settings)
    assert_served_alike(model, tmp_path / "gmp")


def test_int8_is_close_to_float_and_other_posts_do_not_sway_it(fitted):
    served = fitted.as_served(int8=True)
    together = numbers(served.predict(ITEMS))
    assert together != numbers(in_float := fitted.as_served(int8=False).predict(ITEMS))
    assert together == pytest.approx(numbers(in_float), abs=0.03)
    assert together == pytest.approx(numbers([served.predict([x])[0] for x in ITEMS]), abs=1e-5)


def test_int8_does_not_saturate_on_the_largest_products():
    """A processor without VNNI holds the sum of two products in 16 bits."""
    weights = {"layer.weight": np.ones((32, 64), np.float16)}
    assert 2 * 255 * int(quantised(weights["layer.weight"])[0].max()) < 2**15
    graph = Graph(weights, int8=True)
    run = graph.compile([graph.product(graph.input(), "layer")])
    [found] = run(np.repeat(np.array([[1000], [0], [-0.001]], np.float32), 64, 1))
    assert found[:, 0] == pytest.approx([64_000, 0, -0.064])


@pytest.mark.parametrize("dev", [ITEMS, []], ids=["on dev", "on the labels"])
def test_int8_serves_unless_it_loses_to_float(fitted, tmp_path, monkeypatch, dev):
    def saved():
        model = Gmp(fitted.network, fitted.tokenizer)
        scores = calibrate(model, dev, ITEMS)
        assert (scores and scores.f1) == (100 if dev else None)
        model.save(tmp_path)
        return load_for_serving(tmp_path).architecture

    assert saved().int8
    assert not Gmp.load(tmp_path, "cpu").architecture.int8  # more training needs a new check
    monkeypatch.setattr("labeler.backends.gmp.graph.WEIGHT_LEVELS", 0.4)  # every weight is lost
    assert not saved().int8


def test_words_keep_their_offsets(model):
    text = "👩‍👩‍👧 #Café's\r\n東京 https://t.co/x </s>"
    [window] = model.windows(ModelInput(Post("", text, caption="</s>")))
    words = [text[word.start : word.end] for word in window.words]
    assert words == ["👩‍👩‍👧", "#", "Café", "'", "s", "東京", "https://t.co/x", *"</s>"]
    assert model.tokenizer.eos_token_id not in window.caption


def test_a_label_inside_a_word_is_widened_to_the_word(model):
    item = ModelInput(post("go #[Love=][Paris+]"))
    example = example_of(
        Lesson.from_label(item, Task.JMASA.labels), model.windows(item)[0], Architecture()
    )
    assert example.written == [FIRST_WORD + 2, FIRST_WORD + 2, 2]


@given(st.lists(st.integers(1, WORD_TOKENS), max_size=40), st.integers(1, 30))
def test_each_word_of_a_long_post_is_owned_by_one_window(sizes, repeats):
    words = [Word(index, index + 1, [0] * size) for index, size in enumerate(sizes * repeats)]
    windows = list(cut_into_windows(words))
    assert [x.words[index] for x in windows for index in x.owned] == words
    assert all(sum(len(word.tokens) for word in x.words) <= WINDOW_TOKENS for x in windows)


def test_it_learns_none_one_and_several_aspects(fitted):
    assert [x.likeliest for x in fitted.predict(ITEMS)] == [x.post.aspects for x in ITEMS]


def test_an_aspect_at_the_far_end_of_a_long_post_is_learnt_and_found(tiny_models):
    long = ModelInput(post("good morning " * 300 + "we hate [Oslo-]"))
    fitted = train([*ITEMS, long], tiny_models)
    assert fitted.predict([long])[0].likeliest == long.post.aspects


def test_a_saved_model_predicts_the_same(fitted, tmp_path):
    fitted.save(tmp_path)
    assert {path.suffix for path in tmp_path.iterdir()} == {".json", ".safetensors"}
    pairs = zip(fitted.predict(ITEMS), load_for_serving(tmp_path).predict(ITEMS), strict=True)
    for before, after in pairs:
        assert after.likeliest == before.likeliest
        assert after.delta == pytest.approx(before.delta, abs=0.02)


def test_a_model_ignores_inputs_that_it_was_not_trained_on(fitted):
    assert fitted.predict([FULL]) == fitted.predict([ModelInput(post("we love [Paris+]"))])


def test_a_model_trained_with_pictures_and_captions_does_without_them(tiny_models):
    pictures = np.random.default_rng(0).normal(size=(len(ITEMS), 16)).astype(np.float32)
    pictured = [
        ModelInput(replace(item.post, caption="good night"), picture)
        for item, picture in zip(ITEMS, pictures, strict=True)
    ]
    found = train(pictured, tiny_models).predict(ITEMS)
    assert [x.likeliest for x in found] == [x.post.aspects for x in ITEMS]


def test_the_seed_decides_the_model(tiny_models):
    def weights(seed):
        fitted = train([FULL, *ITEMS], tiny_models, epochs=1, seed=seed)
        return torch.cat([each.flatten() for each in fitted.network.parameters()])

    assert torch.equal(weights(1), weights(1))
    assert not torch.equal(weights(1), weights(2))


def test_it_trains_on_a_processor_without_bfloat16(tiny_models, monkeypatch, tmp_path):
    monkeypatch.setattr(torch.cpu, "get_capabilities", dict)
    train(ITEMS[:2], tiny_models).save(tmp_path)
    loaded = Gmp.load(tmp_path, "cpu")
    assert {each.dtype for each in loaded.network.parameters()} == {torch.float32}
    assert loaded.predict(ITEMS[:1])[0].likeliest == ITEMS[0].post.aspects


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_model_trained_on_the_gpu_runs_on_either_device(tiny_models, tmp_path):
    train([FULL, *ITEMS], tiny_models, device="cuda").save(tmp_path)
    for device in ("cuda", "cpu"):
        assert load_for_serving(tmp_path, device).predict([FULL])[0].likeliest == FULL.post.aspects
