"""The starter set, and how the teachers correct it by labels and by other models' answers."""

import random
from dataclasses import replace
from typing import get_args

import numpy as np
import pytest
from safetensors.numpy import load_file
from support import MARKED, PLACES, post

from labeler import Aspect, Post, Sentiment
from labeler.backends.inputs import ModelInput, Target
from labeler.backends.teachers import starter, word_states
from labeler.backends.teachers.advice import AdvisedLabels
from labeler.backends.teachers.panel import Teachers
from labeler.backends.teachers.readings import Readings
from labeler.backends.teachers.regression import Penalties, Regression
from labeler.core.posts import Span
from labeler.core.progress import silent
from labeler.core.tasks import TaskKind
from labeler.core.words import word_spans
from labeler.settings import Settings


def uncached(model, keys, compute, *_, **__):
    return dict(compute(keys))


def test_the_starter_set_marks_whole_words_and_has_every_kind_of_post():
    names, things, both = (
        starter.starter_posts(x, multilingual=True) for x in get_args(starter.Kind)
    )
    assert len({each.text for each in both}) == len(both) > len(starter.starter_posts("both")) > 600
    for named, reviewed, each in zip(names, things, both, strict=True):
        assert sorted(named.aspects + reviewed.aspects) == [*each.aspects]
        assert not {*"[]{}"} & {*each.text}
        starts, ends = zip(*word_spans(each.text), strict=True)
        assert all(x.start in starts and x.end in ends for x in each.aspects), each.text
    for posts in (names, things):
        assert {x.sentiment for each in posts for x in each.aspects} == {*Sentiment}
    assert sum(not each.aspects for each in both) > 60


def test_the_priors_that_ship_are_those_of_this_starter_set_and_the_default_models():
    """If this fails, run benchmarks/starter_priors.py."""
    states = word_states.WordStates(Settings(), uncached)
    names = [*map(states.prior_name, get_args(starter.Kind))]
    names += [Readings(Settings(task=task), uncached, silent).prior_name() for task in TaskKind]
    assert load_file(starter.PRIORS_FILE).keys() >= {*map(starter.prior_key, names)}


def test_a_regression_learns_from_states_what_the_answers_do_not_say():
    wanted = [0, 1, 2] * 10
    states = np.eye(3)[wanted] + np.random.default_rng(0).normal(0, 0.1, (30, 3))
    rows = np.hstack([[[0, 1, 0]] * 30, states]).astype(np.float32)
    untaught = Regression.untaught(rows, 3)
    assert {*untaught.chances(rows).argmax(1)} == {1}
    taught = untaught.fitted(rows[:15], wanted[:15], Penalties(0.2))
    assert taught.chances(rows[15:]).argmax(1).tolist() == wanted[15:]
    assert Regression.unpacked(taught.packed(), 3).chances(rows) == pytest.approx(
        taught.chances(rows)
    )
    # One odd label does not undo the others.
    corrected = taught.fitted(rows[:1], [2], Penalties(0.2))
    assert corrected.chances(rows[1:3]).argmax(1).tolist() == [1, 2]


@pytest.mark.parametrize("fine_tunes", [False, True])
def test_spans_are_learnt_in_another_language_with_no_entity_tagger(project, fine_tunes):
    given = project.settings.model_dump(exclude_unset=True) | {"task": "mate"}
    given["scheme"] |= {"language": "es"}
    del given["teachers"]["entity_tagger"]
    settings = Settings(**given)
    assert not settings.teachers.entity_tagger
    labelled = [ModelInput(post(f"nos gusta [{place}+] mucho")) for place in PLACES[:5] * 3]
    teachers = Teachers(settings, uncached, labelled[1:], fine_tunes=fine_tunes)
    assert teachers.predict(labelled[:1])[0].spans == labelled[0].post.given_spans


def test_the_memory_of_states_drops_the_least_recently_used():
    memory, states = word_states._Memory(100), np.ones(20, np.float16)
    for key in "abac":
        if memory.get(key) is None:
            memory.add(key, states.copy())
    assert [key for key in "abc" if memory.get(key) is not None] == ["a", "c"]


class Fair:
    """A label teacher that is right two times in three, and knows it."""

    def fit(self, labelled):
        pass

    def verdicts(self, items, spans):
        truths = ([*Sentiment].index(item.post.aspects[0].sentiment) for item in items)
        said = ((x + (int(y.post.id) % 3 == 0)) % 3 for x, y in zip(truths, items, strict=True))
        return [np.eye(3, dtype=np.float32)[[each]] / 2 + 1 / 6 for each in said]


def right_answers(labels, **sources):
    """Of 60 posts. Each source is right with its given chance, and otherwise guesses."""
    shuffler, items = random.Random(0), []
    for number in range(60 + labels):
        label = Aspect(0, 4, shuffler.choice([*Sentiment]))
        guess = replace(label, sentiment=shuffler.choice([*Sentiment]))
        advice = {x: (label if shuffler.random() < p else guess,) for x, p in sources.items()}
        items.append(ModelInput(Post(str(number), "Oslo", aspects=(label,)), advice=advice))
    teacher = AdvisedLabels(Fair, tuple(Sentiment))
    teacher.fit(items[60:])
    verdicts = teacher.verdicts(items[:60], [[Target(Span(0, 4))]] * 60)
    said = ([*Sentiment][each.argmax()] for each in verdicts)
    return sum(x is y.post.aspects[0].sentiment for x, y in zip(said, items, strict=False))


def test_a_good_source_helps_at_once_and_a_bad_one_soon_does_no_harm():
    assert right_answers(0) == 40
    assert right_answers(0, good=1) == right_answers(20, good=1) == 60
    assert right_answers(0, bad=0) < 30
    assert right_answers(20, bad=0) == 40
    assert right_answers(20, good=1, bad=0) == 60


def test_a_source_that_marks_the_wrong_words_is_outweighed(project):
    def advised(marked):
        return ModelInput(post(marked), advice={"bad": (Aspect(0, 2, Sentiment.NEG),)})

    asked = [advised("we love [Oslo+] we")]
    untaught, taught = (
        Teachers(project.settings, uncached, [*map(advised, labels)]).predict(asked)[0].spans
        for labels in ([], MARKED[:6])
    )
    assert (0, 2) in untaught
    assert taught == ((8, 12),)
