"""The teachers of categories and implicit aspects."""

from dataclasses import replace

import pytest
from support import PLACES, post

from labeler import Aspect, Post
from labeler.backends.inputs import Lesson, ModelInput
from labeler.backends.teachers.panel import Teachers
from labeler.core.posts import IMPLICIT, in_reading_order
from labeler.settings import Settings

CATEGORIES = {"travel": "", "weather": "", "waiting": ""}


def uncached(model, keys, compute, *_, **__):
    return dict(compute(keys))


@pytest.fixture
def panel(project, tiny_models):
    def made(task="jmasa", labelled=(), categories=CATEGORIES):
        given = project.settings.model_dump(exclude_unset=True) | {"task": task}
        given["scheme"] |= {"categories": categories}
        given["teachers"] |= {"categories": tiny_models.backbone}
        return Teachers(Settings(**given), uncached, labelled)

    return made


def item(marked, *categories, implicit=None):
    """Its span has each of `categories`."""
    plain = post(marked)
    aspects = [replace(x, category=category) for x in plain.aspects for category in categories]
    aspects += [Aspect(*IMPLICIT, "NEG", implicit)] if implicit else []
    return ModelInput(replace(plain, aspects=in_reading_order(aspects)))


def examples(place):
    return [
        item(f"we love [{place}+]", "travel"),
        item(f"we hate [{place}-]", "travel", "weather"),
        item(f"off to [{place}=] but so so slow", "weather", implicit="waiting"),
    ]


LABELLED = [examples(place)[kind] for kind in range(3) for place in PLACES[:5] * 2]


def slots(aspects):
    return [(x.span, x.category) for x in aspects]


@pytest.mark.parametrize("task", ["jmasa", "mate", "masc"])
def test_labels_teach_several_categories_for_a_span_and_implicit_aspects(panel, task):
    def within_task(each):
        aspects = tuple(x for x in each.post.aspects if task != "masc" or not x.is_implicit)
        return ModelInput(replace(each.post, aspects=aspects))

    asked = [*map(within_task, examples("Oslo"))]
    found = panel(task, [*map(within_task, LABELLED)]).predict(asked)
    assert [slots(x.likeliest) for x in found] == [slots(x.post.aspects) for x in asked]
    for aspect in (x for each in found for x in each.aspects):
        assert sum(aspect.probabilities.values()) == pytest.approx(int(task != "mate"))
        assert 0 < aspect.confidence <= 1


def test_a_sentence_project_gets_a_label_for_each_category_that_applies(panel):
    said = {"we love it": ["travel"], "hate hate": ["waiting", "weather"], "off to": []}
    labels = {x: tuple(Aspect(*IMPLICIT, "POS", y) for y in each) for x, each in said.items()}
    items = [ModelInput(Post("", text, aspects=aspects)) for text, aspects in labels.items()]
    found = panel("sentence", items * 8).predict(items)
    assert [each.likeliest for each in found] == [*labels.values()]


def test_names_and_descriptions_count_before_any_label(panel):
    def chances(**categories):
        asked = [ModelInput(post(f"[{word}=]")) for word in ("love", "hate")]
        return [x.aspects[0] for x in panel("masc", categories=categories).predict(asked)]

    assert [x.category for x in chances(hate="", love="")] == ["love", "hate"]
    one, other = chances(a="love", b="hate")[0], chances(a="hate", b="love")[0]
    assert one.categories["a"] > other.categories["a"]


def test_labels_from_before_the_categories_say_nothing_of_them(panel):
    asked, old = examples("Oslo"), [item("off to [Rome=] but so so slow", None)] * 20
    before, after = (panel("mate", x).predict(asked) for x in (LABELLED, LABELLED + old))
    assert [x.likeliest for x in after] == [x.likeliest for x in before]


def test_a_second_opinion_keeps_the_labels_categories(panel):
    lessons = [*map(Lesson.from_label, examples("Oslo"))]
    softened = panel(labelled=LABELLED).with_second_opinion(lessons)
    assert [x.answer.likeliest for x in softened] == [x.item.post.aspects for x in lessons]
    assert all(0 < x.delta < 1 for each in softened for x in each.answer.aspects)


def advised(each, aspects=None):
    return replace(each, advice={"source": aspects or each.post.aspects})


def test_a_source_advises_on_categories_until_the_labels_show_it_wrong(panel):
    def misadvised(each):
        return advised(each, (replace(each.post.aspects[0], category="waiting"),))

    asked = examples("Oslo")
    wanted = [slots(x.post.aspects) for x in asked]
    assert [x.likeliest for x in panel().predict([*map(advised, asked)])] == [
        x.post.aspects for x in asked
    ]
    found = panel("mate", [*map(misadvised, LABELLED)]).predict([*map(misadvised, asked)])
    assert [slots(x.likeliest) for x in found] == wanted


def test_a_sources_answers_teach_for_other_posts_unless_the_labels_disagree(panel):
    teachers, asked = panel("mate"), examples("Oslo")
    wanted = [slots(x.post.aspects) for x in asked]
    assert [slots(x.likeliest) for x in teachers.predict(asked)] != wanted
    teachers.fit([], answered=[*map(advised, LABELLED)])
    assert [slots(x.likeliest) for x in teachers.predict(asked)] == wanted

    teachers.fit(LABELLED)
    alone = teachers.predict(asked)
    wrong = [advised(x, (Aspect(0, 2, "NEG", "waiting"),)) for x in LABELLED]
    teachers.fit(LABELLED, answered=wrong)
    assert [x.likeliest for x in teachers.predict(asked)] == [x.likeliest for x in alone]


def test_odd_posts_get_answers(panel):
    texts = ["", " ", "😀", "we love Oslo " * 200]
    for task in ("jmasa", "sentence"):
        found = panel(task).predict([ModelInput(Post("", text)) for text in texts[:3]])
        assert all(0 <= each.missed <= 1 for each in found)
    [long] = panel("mate").predict([ModelInput(Post("", texts[3]))])
    assert all(each.category for each in long.aspects)
    assert panel().predict([]) == []
