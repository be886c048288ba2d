import csv
import io
import json
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import post, record

from labeler import Aspect, LabelerError, Post, Role, Sentiment
from labeler.formats import WRITERS, read_posts
from labeler.posts import MAX_TEXT_LENGTH, TaskKind


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")

    def read_content(name, content, **options):
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return [found for _, found, _ in read_posts(folder / name, **options)]

    return read_content


def written(file_format, posts):
    buffer = io.StringIO(newline="")
    WRITERS[file_format](posts, TaskKind.JMASA, buffer)
    return buffer.getvalue()


@st.composite
def posts(draw):
    gaps = st.text("ab '=@-\",;\t\r\n😍\u2028é", max_size=5)
    text, aspects = draw(gaps), []
    for _ in range(draw(st.integers(0, 3))):
        word = draw(st.sampled_from(["Paris", "New York", "😍", "=1"]))
        aspects.append(Aspect(len(text), len(text) + len(word), draw(st.sampled_from(Sentiment))))
        text += word + draw(gaps)
    return Post(
        id=draw(st.sampled_from(["p1", "007", "-1", "NA", "1234567890123456789012"])),
        text=text + "!",
        image=draw(st.sampled_from([None, "a b.jpg"])),
        caption=draw(st.sampled_from([None, "+a dog"])),
        role=draw(st.sampled_from(Role)),
        aspects=draw(st.sampled_from([None, tuple(aspects)])),
    )


@pytest.mark.parametrize("file_format", ["jsonl", "csv"])
@given(st.lists(posts(), max_size=4))
def test_export_then_import_gives_the_same_posts(read, file_format, items):
    assert read(f"posts.{file_format}", written(file_format, items)) == items


@given(posts())
def test_twitter_json_keeps_every_aspect(read, item):
    def spans(each):
        return each.aspects and [(each.text[x.start : x.end], x.sentiment) for x in each.aspects]

    [back] = read("posts.json", written("twitter", [item]))
    assert spans(back) == spans(item)
    assert "".join(back.text.split()) == "".join(item.text.split())


def test_twitter_word_spans_become_character_spans(read):
    aspect = {"from": 1, "to": 3, "polarity": "NEG", "term": ["New", "York"]}
    tweet = {"words": ["😡", "New", "York", "!"], "image_id": "1.jpg", "aspects": [aspect]}
    assert read("t.json", json.dumps([tweet])) == [post("😡 [New York-] !", image="1.jpg")]


def test_no_exported_cell_is_a_formula():
    rows = list(csv.reader(io.StringIO(written("csv", [Post("+1", "=cmd()", "@a", None, "-b")]))))
    assert rows[1][:4] == ["'+1", "'=cmd()", "'@a", "'-b"]


@pytest.mark.parametrize(
    "content",
    [
        'id,text\n007,"\'@a, b"\n',
        "\ufeffID;Text\r\n007;'@a, b\r\n;\r\n",
        "Our posts\n\n id \t text \t\n\n007\t'@a, b\t\n",
        'id, text\n007, "\'@a, b"\n',
        "sep=;\rtext;id\r'@a, b;007\r",
    ],
)
def test_csv_as_people_save_it(read, content):
    assert read("posts.csv", content) == [Post("007", "'@a, b")]


def line(**changes):
    base = record("Loved [Paris+]")
    return json.dumps(base | {"aspects": [base["aspects"][0] | changes]})


OVERLAPPING = record("[New York+]")
OVERLAPPING["aspects"].append({"start": 4, "end": 8, "sentiment": "NEG"})


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jsonl", '{"text": "a"}\n\n{"text": ', "row 3: not valid JSON"),
        ("a.jsonl", '{"words": "a"}', "row 1: text: Field required"),
        ("a.jsonl", '{"text": " "}', "row 1: the text is empty"),
        ("a.jsonl", '{"text": "a \\ud83d"}', "row 1: the text holds .* half of a cut emoji"),
        ("a.jsonl", '["a"]', "row 1: a post must be an object"),
        ("a.jsonl", json.dumps({"text": "a" * (MAX_TEXT_LENGTH + 1)}), "at most 100000"),
        ("a.jsonl", "[" * 100_000, "row 1"),
        ("a.jsonl", line(end=99), "does not fit"),
        ("a.jsonl", line(start=5, end=10), "holds 'Pari', not 'Paris'"),
        ("a.jsonl", line(sentiment="conflict"), "'conflict' is not POS, NEU or NEG"),
        ("a.jsonl", json.dumps(OVERLAPPING), "overlap"),
        ("a.jsonl", '{"text": "a", "aspects": [], "delta": null}', "predictions"),
        ("a.jsonl", '{"text": "é"}'.encode("latin-1"), "not UTF-8"),
        ("a.json", '{"text": "a"}\n{"text": "b"}', "name it .jsonl"),
        (
            "a.json",
            '[{"words": [], "aspects": [{"from": 0, "to": 1, "polarity": "POS"}]}]',
            "row 1",
        ),
        ("a.csv", "id,tweet\n1,a\n", "no column is named text"),
        ("a.csv", "id,text\n1,a\n2,b, and c\n", "row 3: it has 3 cells"),
        ("a.csv", 'text\na\n"never closed\nb\n', "row 3"),
        ("a.xyz", "text", "cannot read this kind of file"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_bad_file_names_the_place_and_the_cause(read, name, content, message):
    with pytest.raises(LabelerError, match=message) as raised:
        read(name, content)
    assert name in str(raised.value)


def test_labels_that_are_dropped_need_not_be_valid(read):
    expected = replace(post("Loved Paris"), aspects=None)
    assert read("a.jsonl", line(sentiment="conflict"), with_labels=False) == [expected]
