"""`predict` answers in order, as its rows come."""

import io
import json
import sys
from types import SimpleNamespace

import pytest
from support import record, write_jsonl

from labeler import LabelerError
from labeler.core.predictions import Prediction
from labeler.core.progress import silent
from labeler.core.tasks import Task
from labeler.files.predict import Answerer, predict

ROWS = b'{"text": "we hate Oslo"}\n{"text": \n\n{"text": ""}\n["a"]\r\n{"text": "we love Rome"}'


def feed(monkeypatch, blocks):
    """Each block is what one read of the pipe gives."""
    buffer = SimpleNamespace(read1=lambda _: next(blocks, b""))
    monkeypatch.setattr(sys, "stdin", SimpleNamespace(buffer=buffer))


def answers(source, tmp_path, task=Task.JMASA, on_bad_row=None, **options):
    """The posts that a model would be asked about."""
    idle = Answerer("idle", task, lambda posts: [(x, Prediction(())) for x in posts], at_once=4)
    return (post for post, _ in predict(idle, source, options, tmp_path, silent, on_bad_row))


@pytest.mark.parametrize("is_piped", [False, True], ids=["file", "stdin"])
def test_a_bad_row_gets_an_error_line_in_its_place(cli, trained, tmp_path, monkeypatch, is_piped):
    def run(*options):
        (tmp_path / "a.jsonl").write_bytes(ROWS)
        feed(monkeypatch, iter([ROWS]))
        return cli("predict", "-" if is_piped else tmp_path / "a.jsonl", *options)

    result = run()
    first, *errors, last = map(json.loads, result.out.splitlines())
    assert [x["aspects"][0]["text"] for x in (first, last)] == ["Oslo", "Rome"]
    assert [x["error"].partition(":")[0] for x in errors] == ["row 2", "row 4", "row 5"]
    assert (result.code, "Could not answer 3 rows" in result.err) == (1, True)
    result = run("--skip-bad")
    assert (result.code, [*map(json.loads, result.out.splitlines())]) == (0, [first, last])


def test_python_gets_the_answers_before_a_bad_row_and_then_its_error(tmp_path):
    (tmp_path / "a.jsonl").write_bytes(ROWS)
    found = answers(tmp_path / "a.jsonl", tmp_path)
    assert next(found).text == "we hate Oslo"
    with pytest.raises(LabelerError, match=r"a\.jsonl, row 2: not valid JSON"):
        next(found)


@pytest.mark.parametrize("task", [Task.JMASA, Task.MASC])
def test_a_line_is_answered_before_the_next_has_come(tmp_path, monkeypatch, task):
    answered = []

    def writer():
        for number in range(3):
            line = json.dumps(record(f"[Café+] {number}"), ensure_ascii=False).encode()
            middle = line.index("é".encode()) + 1  # of a character
            yield from (line[:middle], line[middle:] + b"\n\n ")
            assert len(answered) == number + 1

    feed(monkeypatch, writer())
    answered += (post.text for post in answers("-", tmp_path, task))
    assert answered == ["Café 0", "Café 1", "Café 2"]


def test_stdin_takes_other_formats_when_they_are_named(tmp_path, monkeypatch):
    for name, content in (("lines", b"one\ntwo\n"), ("csv", b"text,n\none,1\ntwo,2\n")):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
        assert [x.text for x in answers("-", tmp_path, format=name)] == ["one", "two"]


def test_a_posts_rows_are_joined_and_stay_in_their_place(tmp_path):
    file = tmp_path / "a.csv"
    file.write_text(
        "text,aspect,sentiment\nOslo and Rome,Oslo,POS\nOslo and Rome,Rome,NEG\n"
        ",Lima,POS\nBonn,Bonn,NEU\n"
    )
    seen = []
    seen += (len(x.spans) for x in answers(file, tmp_path, Task.MASC, seen.append))
    assert [getattr(each, "outcome", each) for each in seen] == [2, "bad", 1]


def test_rows_without_ids_get_those_that_import_gives(project, tmp_path):
    file = write_jsonl(tmp_path / "a.jsonl", [{"text": "same"}] * 6 + [{"text": "same", "n": 1}])
    project.import_files(file)
    assert sorted(x.id for x in answers(file, tmp_path)) == sorted(x.id for x in project.posts())
