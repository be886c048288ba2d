"""A team's labels and categories, out to a labelling config and back from its results."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from labeler.core.label_reader import LabelReader
from labeler.core.posts import IMPLICIT, Aspect, Post, Span, in_reading_order
from labeler.core.scheme import Scheme
from labeler.core.studio_form import own_form
from labeler.core.studio_results import claim_of
from labeler.core.tasks import Task, TaskKind
from labeler.studio.gaps import scheme_offer, what_to_add
from labeler.studio.layout import read_layout
from labeler.studio.payloads import annotated_aspects, result_as_left
from labeler.templates import labelling_config, screen

AWKWARD = [
    *("Undecided", "Unusable", "Aspect", "No aspect", "Opinion", "sentiment", "category"),
    *("$text", "$$", 'say "hi"', "<b>&amp;", "{{idx}}", "😀", "true", "5", "it's", "رائع"),
    *("positive", "NEG", "very negative", "FOOD#QUALITY"),
]
TEXT = "Cheap wine, but we waited"
WINE, WE = Span(6, 10), Span(16, 18)
POST = Post("", TEXT)
REVIEWS = Scheme(categories=("food", "price", "FOOD#STYLE"))
SHOWN = {"from_name": "categories_shown", "value": {"number": 1}}


def ours(task):
    return read_layout(labelling_config(task), task, {})


@st.composite
def labelled(draw):
    names = draw(st.permutations(AWKWARD))
    cut = draw(st.integers(2, 12))
    scheme = Scheme(tuple(names[:cut]), tuple(names[cut:][: draw(st.integers(0, 4))]))
    task = Task(draw(st.sampled_from(TaskKind)), scheme)
    spans = [POST.whole_span] * task.labels_whole_post + [WINE, WE] * task.has_spans
    categories = st.sets(st.sampled_from(task.categories or [None]), min_size=1, max_size=2)
    return task, in_reading_order(
        Aspect(*span, draw(st.sampled_from(task.labels or [None])), category)
        for span in spans + [IMPLICIT] * task.has_implicit
        for category in draw(categories)
    )


@settings(max_examples=50)
@given(labelled())
def test_a_label_comes_back_from_our_config_as_it_went_out(case):
    task, aspects = case
    task.scheme.check()
    layout = ours(task)
    assert layout.form == own_form(task)
    assert (what_to_add(layout), scheme_offer(layout)) == ("", "")
    assert "text" in layout.keys
    assert not layout.keys & {"idx", "price"}
    result = layout.form.result(TEXT, aspects)
    assert annotated_aspects(layout, POST, result) == aspects
    from_file = claim_of(result, task=task, text=TEXT)
    assert LabelReader(task, {}).opinion(POST, from_file).aspects == aspects


def test_keys_and_colours_are_distinct_and_sentiments_keep_their_colours():
    labels = ("Negative", "mixed", "very negative", "POS", *"abcdefgh")
    task = Task(TaskKind.MASC, Scheme(labels, ("food", *(f"topic {n}" for n in range(49)))))
    buttons = [*screen.label_buttons(task), screen.bare_button(task)]
    keys = [x.key for x in buttons + screen.category_buttons(task) if x.key != screen.NO_KEY]
    assert len({x.colour for x in buttons}) == 13
    assert len(set(keys) - {*"09huv"}) == len(keys) > 50
    assert screen.category_buttons(task)[0].key == "f"
    usual = {x.name: x.colour for x in screen.label_buttons(Task.JMASA)}
    assert (buttons[0].colour, buttons[3].colour) == (usual["NEG"], usual["POS"])


@pytest.mark.parametrize("kind", ["jmasa", "mate", "masc"])
def test_a_mark_needs_a_category_only_if_the_screen_had_them(kind):
    task = Task(TaskKind(kind), REVIEWS)
    aspects = (Aspect(*WINE, "POS" if task.labels else None),)
    result = own_form(task).result(TEXT, aspects)
    assert annotated_aspects(ours(task), POST, result) == aspects
    with pytest.raises(ValueError, match='"wine" has no category'):
        annotated_aspects(ours(task), POST, [*result, SHOWN])


@pytest.mark.parametrize(
    ("drawn", "stored"),
    [
        (Aspect(*WINE, "NEG", "price"), ["food", "price"]),
        (Aspect(*WINE, "NEG", "food"), ["food"]),
        (Aspect(0, 10, "NEG", "price"), ["price"]),
    ],
)
def test_a_suggestion_stays_under_a_mark_that_gives_its_words_another_category(drawn, stored):
    task = Task(TaskKind.JMASA, REVIEWS)
    result = own_form(task).result(TEXT, [Aspect(*WINE, "POS", "food"), drawn])
    result = [x | {"origin": "prediction" if x["id"] == "aspect0" else "manual"} for x in result]
    aspects = annotated_aspects(ours(task), POST, result)
    assert ([x.category for x in aspects], aspects[-1]) == (stored, drawn)


def test_an_invalid_answer_goes_back_with_its_categories_and_implicit_aspects():
    task = Task(TaskKind.JMASA, REVIEWS)
    left = [Aspect(*WINE, x, "food") for x in ("POS", "NEG")] + [Aspect(*IMPLICIT, "NEG", "price")]
    result = own_form(task).result(TEXT, left)
    with pytest.raises(ValueError, match='"wine" has two sentiments for food'):
        annotated_aspects(ours(task), POST, result)
    again = result_as_left(ours(task), POST, result)
    assert [x["value"] for x in again] == [x["value"] for x in result]


def test_a_sentence_keeps_its_label_until_it_gets_categories():
    task = Task(TaskKind.SENTENCE, REVIEWS)
    whole, implicit = POST.with_sentiment("NEG").aspects, (Aspect(*IMPLICIT, "POS", "price"),)
    before = own_form(Task.SENTENCE).result(TEXT, whole)
    assert annotated_aspects(ours(task), POST, before) == whole
    assert (
        annotated_aspects(ours(task), POST, before + own_form(task).result(TEXT, implicit))
        == implicit
    )


def tag(kind, name, *options, more=""):
    child = "Label" if kind == "Labels" else "Choice"
    inner = "".join(x if x[0] == "<" else f'<{child} value="{x}"/>' for x in options)
    return f'<{kind} name="{name}" toName="t" {more}>{inner}</{kind}>'


def theirs(*tags):
    return f'<View><Text name="t" value="$text"/>{"".join(tags)}</View>'


FEELINGS = "Positive", "Neutral", "Negative"
TOPICS = "Food", '<Choice value="Price" alias="p"/>', "Food style"
TREE = '<Choice value="Food"><Choice value="Style"/></Choice>', "Price"
PER_REGION = 'perRegion="true"'
ON_WINE = Aspect(*WINE, "NEG", "FOOD#STYLE"), Aspect(*WE, "POS", "price")
ON_POST = Aspect(*IMPLICIT, "NEG", "food"), Aspect(*IMPLICIT, "POS", "price")
ANSWERS = "".join(f'<Choice value="{x}"/>' for x in FEELINGS)


@pytest.mark.parametrize(
    ("kind", "tags"),
    [
        ("jmasa", [tag("Labels", "a", *FEELINGS), tag("Choices", "b", *TOPICS, more=PER_REGION)]),
        ("jmasa", [tag("Labels", "a", *FEELINGS), tag("Taxonomy", "b", *TREE, more=PER_REGION)]),
        ("jmasa", [tag("Labels", "b", "Price", "Food style"), tag("Labels", "a", *FEELINGS)]),
        (
            "jmasa",
            [
                tag("Labels", "a", "Price", "Food style"),
                tag("Choices", "b", *FEELINGS, more=PER_REGION),
            ],
        ),
        (
            "masc",
            [
                tag("Labels", "a", "Aspect"),
                tag("Choices", "b", *TOPICS, more=PER_REGION),
                tag("Choices", "c", *FEELINGS, more=PER_REGION),
            ],
        ),
        ("mate", [tag("Labels", "a", "Price", "Food style")]),
        ("sentence", [tag("Choices", x, *FEELINGS) for x in ("food", "price")]),
        (
            "sentence",
            [
                tag(
                    "Taxonomy",
                    "a",
                    *(f'<Choice value="{x}">{ANSWERS}</Choice>' for x in ("Food", "Price")),
                )
            ],
        ),
    ],
)
def test_categories_go_where_a_teams_config_has_a_place_for_them(kind, tags):
    from label_studio_sdk.label_interface import LabelInterface

    task = Task(TaskKind(kind), REVIEWS)
    aspects = tuple(
        Aspect(*x.span, x.sentiment if task.labels else None, x.category)
        for x in (ON_WINE if task.has_spans else ON_POST)
    )
    layout = read_layout(theirs(*tags), task, {})
    result = layout.form.result(TEXT, aspects)
    assert LabelInterface(theirs(*tags)).validate_prediction({"result": result, "score": 0})
    assert (layout.lacking_labels, annotated_aspects(layout, POST, result)) == ([], aspects)
    if "alias" not in "".join(tags):  # a file does not come with its config
        from_file = claim_of(result, task=task, text=TEXT)
        assert LabelReader(task, {}).opinion(POST, from_file).aspects == aspects
