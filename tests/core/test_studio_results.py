"""Reading a Label Studio result, as import and pull both do."""

from functools import partial

import pytest

from labeler.core import studio_results
from labeler.core.picks import quoted
from labeler.core.posts import Span
from labeler.core.tasks import Task

claim_of = partial(studio_results.claim_of, task=Task.JMASA)
TEXT = "Loved New York in May"
NO_ASPECT = {"from_name": "verdict", "value": {"choices": ["No aspect"]}}
HIDDEN = {"from_name": "marks_hidden", "value": {"number": 1}}


def item(start, end, words=None, *, to_name="text", origin="manual", id=None, **names):
    value = {"start": start, "end": end, "text": words} | (names or {"labels": ["POS"]})
    return {"id": id or f"{start}-{end}", "to_name": to_name, "origin": origin, "value": value}


def read(items, text=TEXT, **options):
    claim = claim_of(items, text=text, **options)
    return claim.problem or [(text[x.start : x.end], x.sentiment) for x in claim.marks]


@pytest.mark.parametrize(
    ("origin", "id", "expected"),
    [
        ("prediction", "aspect0", ["New York in"]),
        ("prediction-changed", "aspect0", ["New York", "New York in"]),
        ("prediction", "own0", ["New York", "New York in"]),
    ],
)
def test_a_mark_replaces_only_an_untouched_suggestion(origin, id, expected):
    apart = item(18, 21, origin="prediction")
    marks = read([item(6, 14, origin=origin, id=id), item(6, 17), apart])
    assert [words for words, _ in marks] == [*expected, "May"]


def test_no_aspect_dismisses_own_marks_only_if_the_screen_hid_them():
    assert read([NO_ASPECT, item(6, 14, origin="prediction")]) == []
    assert read([NO_ASPECT, item(6, 14), HIDDEN]) == []
    assert read([NO_ASPECT, item(6, 14)]) == "it has both spans and 'No aspect'"


@pytest.mark.parametrize(
    ("text", "start", "end", "words", "expected"),
    [
        ("a good\nsoup", 2, 11, "good\\nsoup", "good\nsoup"),
        ("a good   soup", 2, 13, "good soup", "good   soup"),
        ("🍜🍜 the soup, the soup", 9, 13, "soup", "soup"),
        ("so\r\ngood\r\nsoup", 8, 12, "soup", "soup"),
        ("so\ngood\nsoup", 10, 14, "soup", "soup"),
        ("  so    good soup", 8, 12, "soup", "soup"),
    ],
)
def test_a_span_is_placed_by_its_own_words(text, start, end, words, expected):
    [mark] = claim_of([item(start, end, words)], text=text).marks
    assert text[mark.start : mark.end].strip() == expected
    assert mark.end == text.index(expected) + len(expected)


def test_a_span_whose_words_are_elsewhere_is_refused():
    assert "0-3 was marked on 'May'" in read([item(0, 3, "May")])


@pytest.mark.parametrize(
    ("to_name", "words"), [("title", "Awful"), ("t2", "Awful"), ("title", "Loved"), ("title", None)]
)
def test_a_span_on_another_text_is_left_out(to_name, words):
    items = [item(0, 5, words, to_name=to_name), item(6, 14, "New York")]
    assert read(items, other_texts={"title"}) == [("New York", "POS")]
    assert claim_of(items, text=TEXT, other_texts={"title"}).left_out == 1


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ({"choices": ["Negative"]}, "Negative"),
        ({"choices": ["Bad"]}, "Bad"),
        ({"choices": ["City", "Negative"]}, "Negative"),
        ({"taxonomy": [["Feeling", "Negative"]]}, "Negative"),
    ],
)
def test_a_regions_choice_is_its_sentiment(names, expected):
    items = [item(6, 14, labels=["Aspect"]), item(6, 14, **names)]
    assert read(items) == [("New York", expected)]
    claim = claim_of(items)
    category = "City" if "City" in str(names) else None
    assert (claim.sentiment, claim.marks[0].category) == (None, category)


def test_opinion_words_are_left_out_and_other_labels_are_not():
    items = [item(0, 5, labels=["Opinion"]), item(6, 14), {"type": "relation", "from_id": "0-5"}]
    assert (read(items), claim_of(items).left_out) == ([("New York", "POS")], 1)
    assert read([item(6, 14, labels=["Opinion target"])]) == [("New York", "Opinion target")]


def test_a_repeated_word_is_quoted_with_its_occurrence():
    text = "bar, barely a bar"
    assert [quoted(text, Span(*x)) for x in ((14, 17), (5, 11))] == ['"bar" (2 of 2)', '"barely"']
