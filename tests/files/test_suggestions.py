"""`import --as-suggestions`: another model's answers teach, and are never labels."""

import json

import pytest
from support import PLACES, record, studio_task, write_jsonl

THEIRS = [record(f"off to {place} by [night-]", split="train") for place in PLACES]


def suggested(cli, file):
    lines = cli("predict", file).out.splitlines()
    return {(x["text"], x["sentiment"]) for line in lines for x in json.loads(line)["aspects"]}


@pytest.fixture
def theirs(tmp_path):
    return write_jsonl(tmp_path / "theirs.jsonl", THEIRS)


def test_they_change_the_suggestions_until_the_import_is_undone(cli, project, theirs):
    report = cli("import", theirs, "--as-suggestions", "--json").json
    assert (report["added"], report["suggestions_added"], report["labels_added"]) == (6, 6, 0)
    assert [post.aspects for post in project.posts()] == [None] * 6
    assert ("night", "NEG") in suggested(cli, theirs)
    assert cli("import", theirs, "--as-suggestions", "--json").json["suggestions_added"] == 0
    assert [cli("imports", "undo", number).code for number in (2, 1)] == [0, 0]
    assert ("night", "NEG") not in suggested(cli, theirs)


def test_from_label_studio_the_predictions_are_taken_and_not_the_annotations(cli, tmp_path, theirs):
    text = THEIRS[0]["text"]
    task = studio_task(text, ("a@example.com", "[off+] to Paris by night"))
    [guess] = studio_task(text, ("", "off to Paris by [night-]"))["annotations"]
    task["predictions"] = [{"model_version": "big", "result": guess["result"]}]
    (tmp_path / "tasks.json").write_text(json.dumps([task]))
    assert cli("import", tmp_path / "tasks.json", "--as-suggestions").code == 0
    found = suggested(cli, theirs)
    assert (("night", "NEG") in found, ("off", "POS") in found) == (True, False)
    assert cli("status", "--json").json["labelled"] == 0


def test_a_source_that_disagrees_with_the_labels_does_no_harm(cli, project, tmp_path, theirs):
    texts = [f"off to [{place}=] by night {n}" for n, place in enumerate(PLACES * 2)]
    wrong = [
        record(x.replace("[", "").replace("=]", "").replace("night", "[night-]")) for x in texts
    ]
    cli("import", write_jsonl(tmp_path / "mine.jsonl", map(record, texts)), "--split", "train")
    alone = suggested(cli, theirs)
    cli("import", write_jsonl(theirs, THEIRS + wrong), "--as-suggestions")
    assert suggested(cli, write_jsonl(theirs, THEIRS)) == alone
