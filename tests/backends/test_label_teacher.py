"""The teacher that judges labels: its questions, its frozen models, and what it learns."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.numpy import load_file
from support import post
from transformers import T5Config, T5ForConditionalGeneration

from labeler.backends.fitting import seeded
from labeler.backends.inputs import ModelInput, Target, judged_targets
from labeler.backends.teachers.doubts import doubts
from labeler.backends.teachers.fast_t5 import Int8Encoder
from labeler.backends.teachers.label_names import with_mixed_feelings
from labeler.backends.teachers.pictures import weighed_pictures
from labeler.backends.teachers.questions import Wording, excerpt_of, in_letters_of_t5
from labeler.backends.teachers.readings import Readings
from labeler.backends.teachers.regression import Penalties, Regression
from labeler.backends.teachers.sentiments import SentimentTeacher
from labeler.backends.teachers.starter import PRIORS_FILE, prior_key
from labeler.backends.teachers.t5 import T5Reader
from labeler.backends.teachers.t5_answers import AnswerTree
from labeler.backends.teachers.word_states import WordStates
from labeler.core.posts import IMPLICIT, Aspect, Post, Span
from labeler.core.progress import silent
from labeler.core.scheme import Scheme
from labeler.settings import Settings

SCALE = ("very negative", "negative", "neutral", "positive", "very positive")


@pytest.fixture(scope="module")
def cache():
    known = {}

    def cached(model, keys, compute, *_, **__):
        if missing := [key for key in keys if (model, key) not in known]:
            known.update({(model, key): row for key, row in compute(missing).items()})
        return {key: known[model, key] for key in keys}

    return cached


@pytest.fixture(scope="module")
def readings(tiny_models, cache):
    def make(model="sentiment", task="masc", **scheme):
        names = {"sentiment": getattr(tiny_models, model)}
        return Readings(Settings(task=task, teachers=names, scheme=scheme), cache, silent)

    return make


def test_a_question_points_at_its_aspect_and_stays_short():
    text = "far " * 900 + "see https://t.co/x  # Paris , Paris !" + " away" * 900
    start = text.index("# Paris")
    question = Wording(Scheme()).question(excerpt_of(text, Span(start, start + 7)))
    assert question.text[slice(*question.aspect)].strip() == "#Paris"
    assert "see #Paris, Paris!" in question.text
    assert len(question.text) < 700


@pytest.mark.parametrize(
    ("scheme", "options"),
    [
        (Scheme(), "negative, neutral or positive"),
        (Scheme(("Negative", "pos")), "negative, neutral or positive"),
        (Scheme(("POS", "NEG", "😕 Mitigé")), "positive, negative or Mitige"),
        (Scheme(("C1", "C2"), descriptions={"C2": "a\n</s> {b}"}), "c1 or c2 (a /s b)"),
        (Scheme(("гнев", "joy"), descriptions={"гнев": "anger"}), "1 (anger) or 2 joy"),
    ],
)
def test_the_question_offers_the_labels_as_t5_can_read_them(scheme, options):
    """The default's is what the shipped priors, and every project's cache, were made with."""
    wording = Wording(scheme, in_letters_of_t5)
    asked = [wording.question(excerpt_of("Ah Oslo", x)).text for x in (Span(3, 7), None)]
    subjects = 'toward "Oslo"', "of this text"
    assert asked == [f"Ah Oslo\nIs the sentiment {x} {options}?" for x in subjects]


@pytest.mark.parametrize("feed_forward", ["gated-gelu", "relu"])
def test_the_fast_t5_answers_as_the_stock_one(feed_forward):
    sizes = {"d_model": 64, "d_kv": 16, "d_ff": 96, "num_layers": 2, "num_heads": 2}
    config = T5Config(
        vocab_size=50, feed_forward_proj=feed_forward, decoder_start_token_id=0, **sizes
    )
    with seeded(0), torch.no_grad():
        model, tokens = T5ForConditionalGeneration(config).eval(), torch.randint(50, (3, 9))
        mask = (torch.arange(9) < torch.tensor([[9], [4], [9]])).long()
        written = torch.tensor([[0, 7, 8]] * 3)
        stock = model(tokens, mask, written, output_hidden_states=True)
        encoded = Int8Encoder(model.encoder, 1)(tokens, mask)
        tree = AnswerTree([[5, 6, 1], [5, 9, 1], [7, 8, 1], [7, 8, 9, 1]])
        scores, first = tree.decode(model, stock.encoder_last_hidden_state, mask)
        logits = model.lm_head(stock.decoder_hidden_states[-1])
    for fast, exact in zip(encoded, stock.encoder_hidden_states[1:], strict=True):
        assert torch.cosine_similarity(fast, exact, -1)[mask == 1].min() > 0.999
    for fast, exact in zip(first, stock.decoder_hidden_states, strict=True):
        assert torch.allclose(fast, exact[:, 0], atol=1e-4)
    last_two = logits[:, 0, [5, 7]].log_softmax(1)[:, 1:] + logits[:, 2, [1, 9]].log_softmax(1)
    assert torch.allclose(scores[:, 2:], last_two, atol=1e-3)
    assert torch.allclose(scores.exp().sum(1), torch.ones(3), atol=1e-4)


def test_a_reading_does_not_depend_on_its_batch(tiny_models):
    reader = T5Reader(tiny_models.sentiment, "cpu", ["we love", "we hate", "off"])
    excerpts = (excerpt_of("we love Oslo" + " we" * n, Span(8, 12)) for n in (0, 30))
    short, long = map(Wording(Scheme()).question, excerpts)
    assert reader.read([long, short])[1] == pytest.approx(
        reader.read([short])[0], rel=0.03, abs=0.02
    )


@pytest.mark.parametrize("model", ["sentiment", "tagger"])
def test_sentiments_in_any_order_or_subset_get_the_starter_sets_answers(readings, model):
    item, target = ModelInput(Post("", "we love Oslo")), Target(Span(8, 12))
    [[usual]], [[own]] = (
        SentimentTeacher(readings(model, **scheme)).verdicts([item], [[target]])
        for scheme in ({}, {"labels": ["Negative", "pos"]})
    )
    assert own == pytest.approx(usual[[2, 0]] / usual[[2, 0]].sum(), abs=1e-3)


@pytest.mark.parametrize("task", ["masc", "sentence"])
@pytest.mark.parametrize("language", ["en", "ja"])
def test_the_default_models_priors_ship(task, language):
    """If this fails, run benchmarks/starter_priors.py."""
    settings = Settings(task=task, scheme={"language": language})
    names = (
        Readings(settings, None, silent).prior_name(),
        WordStates(settings, None).prior_name("both"),
    )
    assert load_file(PRIORS_FILE).keys() >= {*map(prior_key, names)}


def test_the_starter_set_teaches_a_scale_and_not_emotions(readings):
    usual, scale = readings().prior(), readings(labels=SCALE).prior()
    assert torch.equal(scale.weights, usual.weights[:, [2, 2, 1, 0, 0]])
    assert readings(labels=["joy", "not negative", "positive"]).prior() is None


def test_a_belief_that_is_torn_between_positive_and_negative_goes_to_mixed():
    chances = np.array([[0.2, 0.2, 0.4, 0.1, 0.1], [0.6, 0.3, 0.0001, 0.05, 0.05]], np.float32)
    labels, logits = ["very positive", "POS", "negative", "neutral", "Mixed"], np.log(chances)
    torn, sure = np.exp(with_mixed_feelings(logits, labels))
    assert torn == pytest.approx([0.1, 0.1, 0.2, 0.1, 0.5], abs=1e-3)
    assert sure == pytest.approx(chances[1], abs=1e-3)
    for others in ([*labels[:4], "not mixed"], ["joy", "fear", *labels[2:]]):
        assert np.array_equal(with_mixed_feelings(logits, others), logits)


@pytest.mark.parametrize("model", ["sentiment", "tagger"])
def test_any_labels_are_learnt(readings, model):
    labels = [*SCALE, "гнев"]
    texts = {"we love Oslo": "гнев", "we hate Oslo": "very positive", "off to Oslo": "neutral"}
    items = [ModelInput(Post("", x).with_sentiment(y)) for x, y in texts.items()]
    teacher = SentimentTeacher(readings(model, "sentence", labels=labels))
    teacher.fit(items * 5)
    odd = ModelInput(Post("", "https://t.co/x").with_sentiment("neutral"))
    *found, empty = teacher.verdicts([*items, odd], [judged_targets(x.post) for x in [*items, odd]])
    assert [labels[each.argmax()] for each in found] == [*texts.values()]
    assert empty.sum() == pytest.approx(1)


@pytest.mark.parametrize("model", ["sentiment", "tagger"])
def test_a_category_is_asked_about_only_where_the_span_does_not_tell(readings, model):
    reader = readings(model, "jmasa", categories=["love", "Oslo"])
    item, span = ModelInput(Post("", "we love it , we hate Oslo")), Span(8, 10)

    def rows(*targets):
        return reader.rows([item], [targets])

    assert np.array_equal(rows(Target(span, "love")), rows(Target(span)))
    assert not np.allclose(*rows(Target(IMPLICIT, "love"), Target(IMPLICIT, "Oslo")))
    assert not np.allclose(*rows(Target(span, "love"), Target(span, "Oslo")))


def test_an_odd_label_is_doubted_in_its_own_category(tiny_models, cache):
    def item(number, label):
        aspects = Aspect(8, 12, "POS", "food"), Aspect(*IMPLICIT, label, "price")
        return ModelInput(Post(str(number), f"we love Oslo {number}", aspects=aspects))

    names = {"sentiment": tiny_models.tagger, "categories": tiny_models.backbone}
    settings = Settings(teachers=names, scheme={"categories": ["food", "price"]})
    [doubt] = doubts([*(item(n, "POS") for n in range(5)), item(5, "NEG")], settings, cache, silent)
    assert (doubt.post.id, doubt.instead) == ("5", Aspect(*IMPLICIT, "POS", "price"))


def test_a_picture_decides_an_aspects_label_where_the_text_cannot(readings):
    plain = post("off to [Oslo+] , off to [Lima+]")

    def item(number):
        label = ["POS", "NEG"][number % 2]
        aspects = tuple(Aspect(*x.span, label) for x in plain.aspects)
        picture = np.array([number % 2, number / 100], np.float32)
        return ModelInput(replace(plain, aspects=aspects), picture)

    teacher = SentimentTeacher(readings())
    teacher.fit([*map(item, range(12))])
    found = teacher.verdicts([item(20), item(21)], [judged_targets(plain)] * 2)
    assert [each.argmax(1).tolist() for each in found] == [[0, 0], [2, 2]]


def test_pictures_that_tell_nothing_are_ignored_even_if_a_posts_aspects_agree():
    draw = np.random.default_rng(0)
    wanted = draw.integers(3, size=40).repeat(3)
    rows = np.hstack([np.eye(3)[wanted], draw.normal(size=(120, 8))]).astype(np.float32)
    pictures = draw.normal(size=(40, 64)).astype(np.float32).repeat(3, 0)
    items = [ModelInput(Post("", ""), each) for each in pictures]

    def fit(both, labels):
        return Regression.untaught(rows, 3).fitted(both, labels, Penalties(0.25, scale=1000))

    assert weighed_pictures(rows, items, wanted.tolist(), fit).usual is None
