from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import MARKED, post

from labeler import Aspect, LabelerError, Post, Sentiment
from labeler.backends import runtime
from labeler.backends.gmp.batch import FIRST_WORD, STOP, make_targets
from labeler.backends.gmp.model import Gmp
from labeler.backends.gmp.network import Architecture, allowed_symbols
from labeler.backends.gmp.training import train
from labeler.backends.gmp.windows import (
    WINDOW_TOKENS,
    WORD_TOKENS,
    Triple,
    Word,
    cut_into_windows,
)
from labeler.backends.inputs import ModelInput
from labeler.settings import ModelSettings, TrainingSettings

FEATURES = np.random.default_rng(0).normal(size=(2, 16)).astype(np.float32)
FULL = ModelInput(post("we love [Paris+]", caption="good night"), FEATURES[0])
ITEMS = [ModelInput(post(marked)) for marked in MARKED]
QUICK = TrainingSettings(epochs=40, learning_rate=3e-3)


def fresh_model(tiny_models):
    """Untrained, but set to count two aspects, so that there are generated prompts."""
    torch.manual_seed(0)
    architecture = Architecture(image_features=16, image_slots=4, reads_captions=True)
    model = Gmp.from_backbone(tiny_models.backbone, architecture, "cpu")
    model.network.eval().count_head[-1].bias.data[2] = 5
    return model


@pytest.fixture
def model(tiny_models):
    return fresh_model(tiny_models)


@pytest.fixture(scope="module")
def untrained(tiny_models):
    return fresh_model(tiny_models)


@pytest.fixture(scope="module")
def fitted(tiny_models):
    return train(ITEMS, ModelSettings(backbone=tiny_models.backbone), QUICK)


def logits(model, *items):
    """Those of the first item, at every step of writing one aspect."""
    windows = [window for item in items for window in model.windows(item)]
    written = make_targets([[Triple(0, 0, Sentiment.POS)]] * len(windows), model.device)[:, :-1]
    with torch.no_grad():
        found = model.network.next_logits(model.network.encode(model.batch(windows)), written)[0]
    return found[found.isfinite()]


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
    targets = make_targets([[Triple(2, 2, Sentiment.POS)]], model.device)
    model.network.loss(model.batch(model.windows(FULL)), targets, count_weight).backward()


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
    written = torch.tensor([[FIRST_WORD + 1, FIRST_WORD + 2, 1]])
    allowed = allowed_symbols(written, torch.tensor([[True] * 4 + [False]]))[0]
    words = [FIRST_WORD + index for index in range(4)]
    steps = [step.nonzero().flatten().tolist() for step in allowed]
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
        written = make_targets([window.triples(prediction.likeliest)], untrained.device)[:, :-1]
        with torch.no_grad():
            memory = untrained.network.encode(untrained.batch([window]))
            expected = untrained.network.next_logits(memory, written)[0, 2::3].softmax(-1)[:, 1:4]
        found = [value for x in prediction.aspects for value in x.probabilities.values()]
        assert found == pytest.approx(expected.flatten().tolist(), abs=1e-4)


def test_words_keep_their_offsets(model):
    text = "👩‍👩‍👧 #Café's\r\n東京 https://t.co/x </s>"
    [window] = model.windows(ModelInput(Post("", text, caption="</s>")))
    words = [text[word.start : word.end] for word in window.words]
    assert words == ["👩‍👩‍👧", "#", "Café", "'", "s", "東", "京", "https://t.co/x", *"</s>"]
    assert model.tokenizer.eos_token_id not in window.caption


def test_a_label_inside_a_word_is_widened_to_the_word(model):
    [window] = model.windows(ModelInput(Post("", "go #LoveParis")))
    aspects = [Aspect(4, 8, Sentiment.NEU), Aspect(8, 13, Sentiment.POS)]
    assert window.triples(aspects) == [Triple(2, 2, Sentiment.NEU)]


@given(st.lists(st.integers(1, WORD_TOKENS), max_size=40), st.integers(1, 30))
def test_each_word_of_a_long_post_is_owned_by_one_window(sizes, repeats):
    words = [Word(index, index + 1, [0] * size) for index, size in enumerate(sizes * repeats)]
    windows = list(cut_into_windows(words))
    assert [part[index] for part, owned in windows for index in owned] == words
    assert all(sum(len(word.tokens) for word in part) <= WINDOW_TOKENS for part, _ in windows)


def test_it_learns_none_one_and_several_aspects(fitted):
    assert [x.likeliest for x in fitted.predict(ITEMS)] == [x.post.aspects for x in ITEMS]


def test_an_aspect_at_the_far_end_of_a_long_post_is_learnt_and_found(tiny_models):
    long = ModelInput(post("good morning " * 700 + "we hate [Oslo-]"))
    fitted = train([*ITEMS, long], ModelSettings(backbone=tiny_models.backbone), QUICK)
    assert fitted.predict([long])[0].likeliest == long.post.aspects


def test_a_saved_model_predicts_the_same(fitted, tmp_path):
    fitted.save(tmp_path)
    assert {path.suffix for path in tmp_path.iterdir()} == {".json", ".safetensors"}
    pairs = zip(fitted.predict(ITEMS), Gmp.load(tmp_path, "cpu").predict(ITEMS), strict=True)
    for before, after in pairs:
        assert after.likeliest == before.likeliest
        assert after.delta == pytest.approx(before.delta, abs=0.02)


def test_a_model_ignores_inputs_that_it_was_not_trained_on(fitted):
    assert fitted.predict([FULL]) == fitted.predict([ModelInput(post("we love [Paris+]"))])


def test_the_seed_decides_the_model(tiny_models):
    def weights(seed):
        settings = TrainingSettings(epochs=1, seed=seed)
        fitted = train([FULL, *ITEMS], ModelSettings(backbone=tiny_models.backbone), settings)
        return torch.cat([each.flatten() for each in fitted.network.parameters()])

    assert torch.equal(weights(1), weights(1))
    assert not torch.equal(weights(1), weights(2))


def test_it_trains_on_a_processor_without_bfloat16(tiny_models, monkeypatch, tmp_path):
    monkeypatch.setattr(torch.cpu, "get_capabilities", dict)
    train(ITEMS, ModelSettings(backbone=tiny_models.backbone), QUICK).save(tmp_path)
    loaded = Gmp.load(tmp_path, "cpu")
    assert {each.dtype for each in loaded.network.parameters()} == {torch.float32}
    assert loaded.predict(ITEMS[:1])[0].likeliest == ITEMS[0].post.aspects


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_model_trained_on_the_gpu_runs_on_either_device(tiny_models, tmp_path):
    settings = ModelSettings(backbone=tiny_models.backbone, device="cuda")
    train([FULL, *ITEMS], settings, QUICK).save(tmp_path)
    for device in ("cuda", "cpu"):
        assert Gmp.load(tmp_path, device).predict([FULL])[0].likeliest == FULL.post.aspects


def test_a_backbone_must_be_bart(tiny_models):
    with pytest.raises(LabelerError, match=r"not a BART model.*model\.backbone"):
        Gmp.from_backbone(tiny_models.image_encoder, Architecture(), "cpu")
