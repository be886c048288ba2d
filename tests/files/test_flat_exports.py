import csv
import io
import json

import openpyxl
import pytest
from support import record, studio_task, write_jsonl

from labeler import LabelerError

PROFILE = {"user_name": "Ann Secret", "user_bio": "secret bio", "category": "phones"}
ROWS = [
    record("=love [Oslo+] but hate [Leeds-]", id="a", image="secret.png", **PROFILE),
    record("good morning", id="b", **PROFILE),
    {"id": "c", "text": "we hate Rome", "image": "other.png", **PROFILE},
]


@pytest.fixture
def rows(tmp_path):
    return write_jsonl(tmp_path / "rows.jsonl", ROWS)


def table(text):
    return [*csv.DictReader(io.StringIO(text.removeprefix("\ufeff")))]


def test_each_aspect_is_a_row_from_a_person_or_from_the_model(trained, cli, rows, tmp_path):
    trained.import_files(rows, split="train")
    disputed = studio_task(
        "we love Lima so", ("al", "we love [Lima+] so"), ("bo", "we love [Lima-] so")
    )
    trained.import_files(write_jsonl(tmp_path / "disputed.jsonl", [disputed]))
    found = table(cli("export", "--per-aspect").out)
    assert "we love Lima so" not in {row["text"] for row in found}
    ours = [row for row in found if row["user_name"]]
    assert [(x["id"], x["aspect"], x["start"], x["sentiment"], x["labelled_by"]) for x in ours] == [
        ("a", "Oslo", "6", "POS", "person"),
        ("a", "Leeds", "20", "NEG", "person"),
        ("c", "Rome", "8", "NEG", "model"),
    ]
    person, _, model = ours
    assert (person["confidence"], person["model"], model["model"]) == ("", "", "gmp-1")
    [(_, prediction)] = trained.predict(trained.posts(["c"]))
    [aspect] = prediction.aspects
    sureness = aspect.confidence * aspect.probabilities["NEG"]
    assert float(model["confidence"]) == pytest.approx(sureness, abs=0.01)
    assert (person["category"], person["original_category"]) == ("", "phones")
    assert person["text"].startswith("'=love")


def test_the_models_rows_cannot_be_imported_as_labels(trained, rows, tmp_path):
    trained.import_files(rows, split="train")
    for name in ("all.csv", "all.jsonl", "all.xlsx"):
        trained.export(tmp_path / name, per_aspect=True)
        with pytest.raises(LabelerError, match="never labels"):
            trained.import_files(tmp_path / name)
    sheet = [*openpyxl.load_workbook(tmp_path / "all.xlsx").active.values]
    last = dict(zip(sheet[0], sheet[-1], strict=True))
    assert (last["id"], last["start"], type(last["confidence"])) == ("c", 8, float)


def test_peoples_rows_alone_need_no_model(project, cli, rows):
    project.import_files(rows)
    result = cli("export", "--per-aspect", "--no-predictions", "--format", "jsonl")
    assert [json.loads(x)["aspect"] for x in result.out.splitlines()] == ["Oslo", "Leeds"]
    assert "Exported 1 post" in result.err
    assert "have no row: 1" in result.err


def test_a_sentence_is_one_row_with_no_aspect(project, cli, tmp_path, monkeypatch):
    monkeypatch.setenv("LABELER_TASK", "sentence")
    rows = [{"text": "we love it", "sentiment": "POS"}, {"text": "we hate it"}]
    project.import_files(write_jsonl(tmp_path / "rows.jsonl", rows))
    person, model = table(cli("export", "--per-aspect").out)
    assert (person["aspect"], person["sentiment"], model["model"]) == ("", "POS", "teachers")


@pytest.mark.parametrize("kind", ["jsonl", "csv", "label-studio", "twitter"])
def test_columns_can_be_left_out(project, cli, rows, kind):
    project.import_files(rows)
    result = cli("export", "--all", "--format", kind, "--without", "User_*", "--without", "image")
    assert "Oslo" in result.out
    assert "secret" not in result.out.lower()
    assert "user_" not in result.out


def test_a_misspelt_column_is_refused(project, cli, rows):
    project.import_files(rows)
    result = cli("export", "--without", "username")
    assert (result.code, result.out) == (1, "")
    assert "user_name, user_bio" in result.err


def test_ids_and_labels_alone_hold_none_of_the_posts_words(project, cli, rows):
    project.import_files(rows, split="train")
    spans = [
        {"start": 6, "end": 10, "sentiment": "POS"},
        {"start": 20, "end": 25, "sentiment": "NEG"},
    ]
    assert [*map(json.loads, cli("export", "--labels-only").out.splitlines())] == [
        {"id": "a", "split": "train", "aspects": spans},
        {"id": "b", "split": "train", "aspects": []},
    ]
    flat = cli("export", "--labels-only", "--per-aspect", "--no-predictions").out
    assert flat.splitlines()[1:] == ["a,train,6,10,,POS,person", "a,train,20,25,,NEG,person"]
    assert "csv, tsv, xlsx, jsonl" in cli("export", "--labels-only", "--format", "conll").err
    assert "--per-aspect" in cli("export", "--labels-only", "--predictions").err
