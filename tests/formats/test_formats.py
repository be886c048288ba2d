"""Reading labeler's own layouts."""

import json
from dataclasses import replace

import pytest
from support import post, read_file, record

from labeler import LabelerError, Post
from labeler.core.posts import MAX_TEXT_LENGTH


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")

    def read_content(name, content, **options):
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_file(folder / name, **options)

    return read_content


def test_twitter_word_spans_become_character_spans(read):
    aspect = {"from": 1, "to": 3, "polarity": "NEG", "term": ["New", "York"]}
    tweet = {"words": ["😡", "New", "York", "!"], "image_id": "1.jpg", "aspects": [aspect]}
    assert read("t.json", json.dumps([tweet])) == [post("😡 [New York-] !", image="1.jpg")]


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
        ("a.jsonl", '{"words": "a"}', "row 1: no column is named text"),
        ("a.jsonl", '{"text": "a \\u0000"}', "row 1: the text holds a NUL"),
        ("a.jsonl", '["a"]', "row 1: a post must be an object"),
        ("a.jsonl", json.dumps({"text": "a" * (MAX_TEXT_LENGTH + 1)}), "at most 100000"),
        ("a.jsonl", "[" * 100_000, "row 1"),
        ("a.jsonl", line(end=99), "does not fit"),
        ("a.jsonl", line(start=5, end=10), "holds 'Pari', not 'Paris'"),
        ("a.jsonl", line(sentiment="conflict"), "'conflict' is not POS, NEU or NEG"),
        ("a.jsonl", json.dumps(OVERLAPPING), "overlap"),
        ("a.jsonl", '{"text": "a", "aspects": [], "delta": null}', "predictions"),
        ("a.jsonl", '{"text": "Очень вкусный суп"}'.encode("cp1251"), "not UTF-8.*--encoding"),
        ("a.json", '{"a.jpg": "A dog"}', "must hold a list"),
        (
            "a.json",
            '[{"words": [], "aspects": [{"from": 0, "to": 1, "polarity": "POS"}]}]',
            "row 1",
        ),
        ("a.csv", "id,words\n1,a\n", "no column is named text, among: id, words.*--text-column"),
        ("a.csv", "tweet,body\na,b\n", "tweet and body could each be the text"),
        ("a.csv", "text,Text\na,b\n", "could each be the text"),
        ("a.csv", "id,text\n1.23457E+18,a\n", "row 2: the id .* rounded"),
        ("a.txt", "1\ta\n2\tb\n", "--format csv"),
        ("a.xlsx", "text", "no workbook"),
        ("a.parquet", "text", "not Parquet"),
        ("a.xml", "<a>\n<b></a>", "line 2: not valid XML"),
        ("a.xml", "<posts/>", "not SemEval"),
        ("a.xml", '<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>', "defines entities"),
        ("a.conll", "Paris B-POS\nis fine", "line 2: it is not a word followed by a tag"),
        ("a.json", '[{"data": {"text": "a"}, "annotations": [1]}]', "row 1: it is not a task"),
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
