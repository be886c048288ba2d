"""GMP with a team's own labels and categories, and after those have changed."""

from dataclasses import replace

import numpy as np
import pytest
from gmp_support import ITEMS, assert_served_alike, fresh_model, numbers, train
from support import PLACES

from labeler import Aspect, Post
from labeler.backends.gmp.architecture import Architecture
from labeler.backends.gmp.batch import STOP
from labeler.backends.gmp.calibration import calibrate
from labeler.backends.gmp.examples import example_of
from labeler.backends.gmp.model import Gmp
from labeler.backends.gmp.translation import misfit, translated
from labeler.backends.gmp.verdicts import Verdict, aspects_of
from labeler.backends.inputs import Lesson, ModelInput
from labeler.core.posts import IMPLICIT, Span, in_reading_order
from labeler.core.predictions import PredictedAspect, Prediction
from labeler.core.scheme import Scheme
from labeler.core.tasks import Task, TaskKind

SCHEME = {"labels": ["good", "mixed", "bad", "other"], "categories": ["city", "price", "trip"]}
OPINIONS = {
    "we love {}": [(True, "good", "city")],
    "we hate {} today": [(True, "good", "city"), (True, "bad", "price")],
    "off to {} good night": [(True, "other", "city"), (False, "mixed", "trip")],
}


def items_for(kind):
    """A span with one category, one with two, implicit aspects, and a post with none."""
    said = [(x.format(place), place, OPINIONS[x]) for x in OPINIONS for place in PLACES[:3]]
    said += [("we are off", "", [(False, "bad", "trip")]), ("nothing today", "", [])]
    items = []
    for text, place, opinions in said:
        span = Span(text.index(place), text.index(place) + len(place))
        aspects = (
            Aspect(
                *(span if is_named and kind != "sentence" else IMPLICIT),
                None if kind == "mate" else label,
                category,
            )
            for is_named, label, category in opinions
            if is_named or kind != "masc"
        )
        items.append(ModelInput(Post("", text, aspects=in_reading_order(aspects))))
    return items


@pytest.fixture(scope="module")
def fitted(tiny_models):
    return train(items_for("jmasa"), tiny_models, scheme=SCHEME)


@pytest.mark.parametrize("kind", [*map(str, TaskKind)])
def test_each_task_learns_categories_and_is_served_alike(tiny_models, fitted, tmp_path, kind):
    items = items_for(kind)
    model = fitted if kind == "jmasa" else train(items, tiny_models, task=kind, scheme=SCHEME)
    found = model.as_served(int8=True).predict(items)
    assert [x.likeliest for x in found] == [x.post.aspects for x in items]
    assert calibrate(Gmp(model.network, model.tokenizer), items).f1 == 100
    model.save(tmp_path)
    assert_served_alike(Gmp.load(tmp_path, "cpu"), tmp_path / "again")


@pytest.mark.parametrize("count", [2, 12])
def test_any_number_of_labels_is_served_alike(tiny_models, tmp_path, count):
    labels = [f"star {n}" for n in range(count)]
    model = fresh_model(tiny_models, task="masc", scheme={"labels": labels, "guideline": "Private"})
    assert_served_alike(model, tmp_path)
    assert [*model.predict(ITEMS[:1])[0].aspects[0].probabilities] == labels
    assert "Private" not in (tmp_path / "gmp.json").read_text()


def test_a_label_starts_from_its_name_and_description(tiny_models):
    def start(**labels):
        return fresh_model(tiny_models, scheme={"labels": labels}).network.markers.weight[-2:]

    plain = start(love="", hate="")
    assert plain.flip(0).equal(start(hate="", love=""))
    assert plain.eq(start(love="", hate="good night")).all(1).tolist() == [True, False]


def test_a_label_from_before_the_categories_teaches_nothing_of_them(fitted):
    item = ModelInput(Post("", "we love Oslo", aspects=(Aspect(8, 12, "good"),)))
    design = fitted.architecture
    lesson = Lesson.from_label(item, design.task.labels)
    example = example_of(lesson, fitted.windows(item)[0], design)
    assert example.targets.sum() == 4
    assert STOP not in example.written
    assert not example.category_weights.any()


def test_doubt_about_its_category_does_not_lose_an_implicit_aspect():
    task = Task(TaskKind.MATE, Scheme(categories=("a", "b", "c")))

    def found(span, *chances):
        verdict = Verdict(np.array(chances), np.empty((3, 0)))
        return [(x.category, round(x.confidence, 2)) for x in aspects_of(span, verdict, task)]

    assert found(IMPLICIT, 0.2, 0.4, 0.1) == [("b", 0.7)]
    assert found(IMPLICIT, 0.1, 0.2, 0.1) == []
    assert found(Span(0, 4), 0.1, 0.2, 0.1) == [("b", 1)]
    assert found(Span(0, 4), 0.6, 0.2, 0.9) == [("c", 1), ("a", 0.6)]


def test_answers_follow_names_that_were_renamed_merged_or_removed():
    labels = {"good": 0.4, "mixed": 0.25, "bad": 0.15, "other": 0.2}
    aspects = (
        PredictedAspect(0, 4, labels, 0.9, categories={"city": 0.7, "trip": 0.3}),
        PredictedAspect(0, 4, labels, 0.6, categories={"price": 1.0}),
        PredictedAspect(*IMPLICIT, labels, categories={"trip": 1.0}),
    )
    renamed = {"mixed": "poor", "bad": "poor", "price": "city"}
    now = Task(TaskKind.JMASA, Scheme(("poor", "good"), ("city",), renamed=renamed))
    [aspect] = translated(Prediction(aspects), now).aspects
    assert [*aspect.probabilities.items()] == [("poor", 0.5), ("good", 0.5)]
    assert (aspect.category, aspect.confidence) == ("city", 0.9)
    then = Task(TaskKind.JMASA, Scheme(*map(tuple, SCHEME.values())))
    assert misfit(then, now) is None
    assert misfit(now, then) == "has not learnt mixed, bad, other, price or trip"


def test_a_model_keeps_what_it_learnt_when_its_scheme_grows(fitted):
    items, scheme = items_for("jmasa"), fitted.architecture.scheme
    grown = Scheme(
        ("new", "other", "poor", "mixed", "good"),
        ("trip", "sun", "price", "city"),
        renamed={"bad": "poor"},
    )
    model = fitted.for_training(grown)
    model.answers_for = Task(TaskKind.JMASA, replace(scheme, renamed={"poor": "bad"}))
    assert [x.likeliest[:2] for x in model.predict(items[3:9])] == [
        x.post.aspects for x in items[3:9]
    ]
    assert numbers(fitted.for_training(scheme).predict(items)) == numbers(fitted.predict(items))


@pytest.mark.parametrize("tell_the_truth", [True, False])
def test_pictures_count_as_far_as_dev_shows(tiny_models, tmp_path, tell_the_truth):
    pictures = np.eye(16, dtype=np.float32)

    def pictured(*labels):
        posts = (Post("", "off to Oslo", aspects=(Aspect(7, 11, x),)) for x in labels)
        return [*map(ModelInput, posts, pictures[: len(labels)], strict=True)]

    model = train(pictured("POS", "NEG") * 4, tiny_models, task="masc", epochs=20)
    dev = pictured("POS", "NEG") * 5 + pictured(*["POS", "NEG"][:: 1 if tell_the_truth else -1]) * 5
    assert calibrate(model, dev).accuracy == (100 if tell_the_truth else 50)
    model.save(tmp_path)
    assert bool(Architecture.read(tmp_path).picture_weight) == tell_the_truth
    assert bool(model.image_encoder) == tell_the_truth
