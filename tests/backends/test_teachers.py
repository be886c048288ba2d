"""The teachers, serving before there is a GMP and then teaching it."""

import json
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sqlalchemy import func, select
from support import LABELLED, MARKED, PLACES, pool, post, record, write_jsonl

from labeler import Project
from labeler.backends.gmp.training import Training
from labeler.backends.inputs import Lesson, ModelInput
from labeler.backends.teachers.aspect_swaps import with_aspects_swapped
from labeler.backends.teachers.panel import Teachers
from labeler.backends.teachers.probe import SpanProbe, joined_up
from labeler.backends.teachers.spans import Tagger, likeliest_spans
from labeler.backends.teachers.starter import starter_posts
from labeler.backends.words import Tag, covering_words, split_words, tags_of
from labeler.core.predictions import Prediction
from labeler.core.words import word_spans
from labeler.store import tables
from labeler.workspace import Workspace

DEV = [record(f"we love [{place}+] we", split="dev") for place in PLACES]


def rows_in(project, table):
    with Workspace(project.folder).database.read() as connection:
        return connection.scalar(select(func.count()).select_from(table))


@pytest.fixture
def lessons(monkeypatch, brief_training):
    """Every lesson that GMP is given."""
    given_lessons, examples = [], Training.examples

    def noting(training, new):
        given_lessons.extend(new := list(new))
        return examples(training, new)

    monkeypatch.setattr(Training, "examples", noting)
    return given_lessons


@given(st.lists(st.lists(st.floats(0.01, 1), min_size=3, max_size=3), max_size=5))
def test_the_spans_are_those_of_the_likeliest_valid_tags(rows):
    tags = np.array(rows).reshape(-1, 3)
    tags /= tags.sum(1, keepdims=True)

    def chance(path):
        return tags[range(len(tags)), list(path)].prod()

    paths = product(Tag, repeat=len(tags))
    valid = (x for x in paths if "02" not in "0" + "".join(str(int(tag)) for tag in x))
    found = likeliest_spans(tags)
    path = tags_of(len(tags), (words for words, _ in found))
    assert chance(path) == pytest.approx(max(map(chance, valid)))
    assert all(0 < confidence <= 1 for _, confidence in found)


@pytest.mark.parametrize(
    ("second_word", "spans"),
    [
        ([0.1, 0.6, 0.3], [range(2)]),
        ([0.55, 0.05, 0.4], [range(2)]),
        ([0.01, 0.98, 0.01], [range(1), range(1, 2)]),
        ([0.9, 0.05, 0.05], [range(1)]),
    ],
)
def test_a_phrase_is_one_aspect_unless_the_probe_is_sure_that_it_is_two(second_word, spans):
    tags = joined_up(np.array([[0.05, 0.9, 0.05], second_word], np.float32))
    assert [words for words, _ in likeliest_spans(tags)] == spans
    assert tags.sum(1) == pytest.approx(1)


def test_swapped_aspects_keep_their_tags_and_offsets():
    def lesson(marked):
        labelled = post(marked)
        words = word_spans(labelled.text)
        tags = tags_of(len(words), (covering_words(words, *x) for x in labelled.given_spans))
        return replace(Lesson.from_label(ModelInput(labelled)), tags=np.eye(3)[tags])

    originals = [lesson(each) for each in [*MARKED, "[東京+][大阪+] #[Oslo+]"]]
    swapped = with_aspects_swapped(originals, seed=0)
    assert sum(x.item != y.item for x, y in zip(originals, swapped, strict=True)) > 10
    for each in swapped:
        text = each.item.post.text
        words = word_spans(text)
        spans = [(words[x[0]].start, words[x[-1]].end) for x, _ in likeliest_spans(each.tags)]
        assert spans == [aspect.span for aspect in each.answer.aspects]
        assert {text[start:end] for start, end in spans} <= {*PLACES, "Leeds", "東京", "大阪"}


def test_with_no_labels_the_teachers_predict_and_say_so(cli, project, tmp_path):
    result = cli("predict", write_jsonl(tmp_path / "a.jsonl", [{"text": "off to New York"}]))
    found = json.loads(result.out)
    assert (found["model"], found["aspects"][0]["text"]) == ("teachers", "New York")
    assert sum(found["aspects"][0]["probabilities"].values()) == pytest.approx(1)
    status = cli("status", "--json").json
    assert (status["serving"], status["model"], cli("models", "--json").json) == (
        "teachers",
        None,
        [],
    )
    kept = rows_in(project, tables.features)
    cli("predict", write_jsonl(tmp_path / "b.jsonl", pool(9)))
    assert rows_in(project, tables.features) == kept


def test_the_teachers_score_only_the_head_of_the_queue(project, tmp_path, monkeypatch):
    monkeypatch.setenv("LABELER_QUEUE__HEAD", "10")
    project.import_files(write_jsonl(tmp_path / "a.jsonl", pool(100)))
    for _ in range(2):
        assert [x.delta is not None for x in project.next_posts(12)] == [True] * 10 + [False] * 2


@pytest.mark.usefixtures("brief_training")
def test_the_teachers_serve_until_a_gmp_is_no_worse(cli, project, tmp_path, monkeypatch):
    project.import_files(write_jsonl(tmp_path / "a.jsonl", LABELLED), split="train")
    project.import_files(write_jsonl(tmp_path / "dev.jsonl", DEV))
    with monkeypatch.context() as patch:
        patch.setenv("LABELER_TRAINING__LEARNING_RATE", "1e-9")
        patch.setenv("LABELER_TRAINING__EPOCHS", "1")
        assert "The teachers keep serving" in cli("retrain").out
    taught = project.evaluate()
    assert (taught.model, taught.scores.f1 > 50) == ("teachers", True)
    # A new label puts the teachers' stored answers out of date, so they are asked again.
    new = write_jsonl(tmp_path / "b.jsonl", [record("we love [Leeds+]")])
    project.import_files(new, split="train")
    monkeypatch.setattr(Teachers, "predict", lambda _, items: [Prediction(())] * len(items))
    assert cli("retrain", "--json").json["rival"] == "teachers"
    assert project.serving == "gmp-2"
    assert project.use_model("teachers") == project.evaluate().model == "teachers"


def test_the_pool_is_taught_but_never_labelled(trained, tmp_path, lessons):
    trained.import_files(write_jsonl(tmp_path / "pool.jsonl", pool(30)))
    trained.retrain()
    taught = {x.item.post.text: x.answer for x in lessons if x.tags is not None}
    assert taught.keys() == {each["text"] for each in pool(30)}
    assert [x.span for x in taught["we hate Oslo day 1"].aspects] == [(8, 12)]
    assert 0 < taught["we hate Oslo day 1"].delta < 1
    assert trained.export(tmp_path / "out.jsonl") == len(LABELLED)
    assert rows_in(trained, tables.label_revisions) == len(LABELLED)


@pytest.mark.parametrize("quick", [False, True])
def test_dev_test_and_left_out_labels_never_reach_training(trained, tmp_path, lessons, quick):
    held_out = [*DEV, {"text": "off to Lima day 5", "split": "test"}]
    retweet = {"text": "RT @a: off to Lima day 5", "split": "train"}
    trained.import_files(write_jsonl(tmp_path / "a.jsonl", [retweet, *held_out, *pool(4)]))
    members = trained.sample_per_combo("POS=3,NEG=2").train.members
    trained.retrain(quick=quick)
    texts = {x.item.post.text for x in lessons}
    assert len(texts) > len(members)
    assert texts <= {x["text"] for x in LABELLED + pool(4)}
    assert {x.item.post.id for x in lessons if x.item.post.aspects is not None} == members.keys()


def test_the_pool_is_capped(trained, tmp_path, lessons, monkeypatch):
    monkeypatch.setenv("LABELER_TEACHERS__POOL_SIZE", "7")
    trained.import_files(write_jsonl(tmp_path / "pool.jsonl", pool(30)))
    trained.retrain()
    assert sum(each.tags is not None for each in lessons) == 7


@pytest.mark.usefixtures("brief_training")
def test_a_seed_repeats_a_run_even_after_an_interruption(trained, tmp_path):
    def interrupt(activity, done, total):
        if activity == "Training":
            raise KeyboardInterrupt

    def weights(seed):
        name = trained.retrain(seed=seed).model.name
        return (trained.folder / "models" / name / "gmp.safetensors").read_bytes()

    trained.import_files(write_jsonl(tmp_path / "pool.jsonl", pool(30)))
    first = weights(1)
    with Workspace(trained.folder).database.write() as connection:
        connection.execute(tables.features.delete())
    with Project(trained.folder, progress=interrupt) as project, pytest.raises(KeyboardInterrupt):
        project.retrain(seed=1)
    assert trained.serving == "gmp-2"
    assert weights(1) == first != weights(2)


@pytest.mark.parametrize(
    ("setting", "wrong", "message"),
    [("ENTITY_TAGGER", "tagger", "no B, I and O"), ("SENTIMENT", "backbone", "not a T5")],
)
def test_the_wrong_kind_of_teacher_is_named(
    cli, tiny_models, tmp_path, monkeypatch, setting, wrong, message
):
    monkeypatch.setenv(f"LABELER_TEACHERS__{setting}", getattr(tiny_models, wrong))
    result = cli("predict", write_jsonl(tmp_path / "a.jsonl", LABELLED))
    assert message in result.err
    assert f"teachers.{setting.lower()}" in result.err


def test_a_small_pool_is_passed_over_more_often(project, tmp_path, monkeypatch):
    def stop_at_training(activity, _, steps):
        if activity == "Training":
            raise KeyboardInterrupt(steps)

    project.import_files(write_jsonl(tmp_path / "a.jsonl", LABELLED + pool(20)), split="train")
    monkeypatch.setenv("LABELER_TRAINING__MAX_STEPS", "1000")
    watched = Project(project.folder, progress=stop_at_training)
    with watched, pytest.raises(KeyboardInterrupt) as stopped:
        watched.retrain()
    options, [steps] = project.settings.training, stopped.value.args
    assert steps * options.batch_size > options.epochs * (len(LABELLED) + 15)


@pytest.mark.parametrize(("kind", "is_asked"), [("things", True), ("both", True), ("names", False)])
def test_a_full_retrain_keeps_what_the_starter_set_knows_of_things(
    project, tmp_path, lessons, monkeypatch, kind, is_asked
):
    def marking(word, texts):
        counts = (len(word_spans(text)) for text in texts)
        return [np.eye(3, dtype=np.float32)[tags_of(x, [range(word, word + 1)])] for x in counts]

    adapt, learnt_first = Tagger.adapt, []

    def noting(*arguments, first):
        learnt_first.append(first)
        adapt(*arguments, first=first)

    monkeypatch.setenv("LABELER_TRAINING__EPOCHS", "1")
    monkeypatch.setattr(SpanProbe, "kind", lambda *_: kind)
    monkeypatch.setattr(SpanProbe, "tags", lambda _, xs: marking(0, (x.post.text for x in xs)))
    monkeypatch.setattr(Tagger, "tag", lambda _, texts: marking(2, texts))
    monkeypatch.setattr(Tagger, "adapt", noting)
    project.import_files(write_jsonl(tmp_path / "a.jsonl", LABELLED + pool(6)), split="train")
    project.retrain()
    taught = {x.item.post.text: x.answer for x in lessons if x.tags is not None}
    assert taught["we hate Oslo day 1"].spans == ((0, 2),) * is_asked + ((8, 12),)
    assert learnt_first == ([starter_posts(kind)] if is_asked else [[], []])


def test_a_words_state_is_its_first_tokens_or_the_mean_of_them_all(tiny_models):
    tagger = Tagger(tiny_models.tagger, "teachers.tagger", "cpu")
    texts = ["we love Oslo Qzxwv", "we"]
    first, whole = (tagger.states(texts, (2, 4), whole_words=x) for x in (False, True))
    pieces = [len(x.tokens) for x in split_words(texts[0], tagger._tokenizer)]
    assert {1} < {*pieces}
    is_same = [np.allclose(x, y, atol=1e-5) for x, y in zip(first[0], whole[0], strict=True)]
    assert is_same == [count == 1 for count in pieces]
    assert [len(each) for each in whole] == [4, 1]
