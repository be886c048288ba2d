"""MATE and MASC projects, from import to export."""

import json

import pytest
from support import LABELLED, PLACES, record, write_jsonl

from labeler import Aspect, LabelerError, Post, Sentiment, Span


def without_sentiments(row):
    spans = [{key: x[key] for key in ("start", "end", "text")} for x in row["aspects"]]
    return row | {"aspects": spans}


@pytest.fixture
def mate(monkeypatch):
    monkeypatch.setenv("LABELER_TASK", "mate")


@pytest.fixture
def masc(monkeypatch):
    monkeypatch.setenv("LABELER_TASK", "masc")


def predicted(cli, tmp_path, *rows):
    result = cli("predict", write_jsonl(tmp_path / "asked.jsonl", rows))
    assert result.code == 0, result.err
    return [json.loads(line) for line in result.out.splitlines()]


@pytest.mark.usefixtures("mate")
def test_a_mate_project_learns_spans_alone(cli, tmp_path):
    rows = [*map(without_sentiments, LABELLED), {"text": "we see Oslo"}]
    file = write_jsonl(tmp_path / "a.jsonl", rows)
    cli("import", file, "--split", "train")
    assert cli("status", "--json").json["combinations"] == {"ASPECT": 24, "NONE": 4}
    assert cli("sample", "--per-combo", "9", "--json").json["quotas"] == {"ASPECT": 9}
    cli("retrain", "--all")
    assert cli("evaluate", write_jsonl(tmp_path / "b.jsonl", LABELLED), "--json").json["f1"] == 100
    [found] = predicted(cli, tmp_path, {"text": "we hate Oslo"})
    [aspect] = found["aspects"]
    assert aspect.keys() == {"start", "end", "text", "confidence"}
    assert found["delta"] == pytest.approx(2 * aspect["confidence"] - 1)
    assert cli("sample", "--size", "1", "--json").json[0]["delta"] is not None
    assert json.loads(cli("export").out.splitlines()[0])["aspects"] == rows[0]["aspects"]


@pytest.mark.usefixtures("masc")
def test_a_masc_project_judges_exactly_the_spans_that_it_is_given(cli, tmp_path):
    file = write_jsonl(tmp_path / "a.jsonl", LABELLED)
    cli("import", file, "--split", "train")
    unjudged = [without_sentiments(record(f"we love [{x}+] day", split="train")) for x in PLACES]
    cli("import", write_jsonl(tmp_path / "pool.jsonl", unjudged))
    odd = [
        record("we [lo+][ve+] Oslo"),
        record("good night " * 200 + "[we hate Oslo " + "day " * 200 + "day-] [Rome-]"),
        record("nothing today"),
    ]
    for model in ("teachers", "gmp-1"):
        for row, found in zip(odd, predicted(cli, tmp_path, *odd), strict=True):
            assert without_sentiments(found)["aspects"] == without_sentiments(row)["aspects"]
            assert found["model"] == model
            assert all(each["sentiment"] in Sentiment.__members__ for each in found["aspects"])
        cli("retrain")
    assert cli("evaluate", file, "--json").json["accuracy"] == 100
    assert "Accuracy" in cli("evaluate", file).out


@pytest.mark.usefixtures("masc")
@pytest.mark.parametrize("name", ["out.jsonl", "out.csv", "out.json"])
def test_given_spans_survive_an_export_and_take_their_label_later(project, tmp_path, name):
    file = write_jsonl(tmp_path / "a.jsonl", [record("love [Oslo+] but [Leeds-]")])
    project.import_files(file, unlabelled=True)
    project.export(tmp_path / name, unlabelled=True)
    [(asked, _)] = project.predict(tmp_path / name)
    assert project.import_files(tmp_path / name).labels_added == 0
    [post] = project.posts()
    assert (post.aspects, post.spans, asked.spans) == (None, ((5, 9), (14, 19)), post.spans)
    project.import_files(file)
    assert project.posts()[0].aspects[1] == Aspect(14, 19, Sentiment.NEG)


@pytest.mark.usefixtures("masc")
def test_rows_that_give_one_post_different_spans_add_up(project, tmp_path):
    rows = [
        record("[Oslo+] and New York"),
        record("Oslo and New [York+]"),
        record("Oslo and [New York+]"),
    ]
    project.import_files(write_jsonl(tmp_path / "a.jsonl", map(without_sentiments, rows)))
    assert project.posts()[0].spans == ((0, 4), (9, 17))


@pytest.mark.parametrize(
    ("task", "aspects", "message"),
    [
        ("jmasa", [{"start": 0, "end": 4}], "--task masc"),
        ("masc", None, "come with the post"),
        ("masc", [{"start": 0, "end": 4}, {"start": 5, "end": 9, "sentiment": "POS"}], "only some"),
    ],
)
def test_a_row_that_does_not_fit_the_task_is_named(
    cli, tmp_path, monkeypatch, task, aspects, message
):
    monkeypatch.setenv("LABELER_TASK", task)
    file = write_jsonl(tmp_path / "a.jsonl", [{"text": "Oslo Rome", "aspects": aspects}])
    error = cli("import", file).err
    assert ("row 1" in error, message in error) == (True, True)


@pytest.mark.usefixtures("masc")
def test_spans_given_in_python_are_checked(project):
    [(_, found)] = project.predict([Post("a", "Oslo Rome", spans=(Span(4, 9), Span(0, 4)))])
    assert [each.span for each in found.aspects] == [(0, 4), (5, 9)]
    with pytest.raises(LabelerError, match="does not fit"):
        project.predict([Post("a", "Oslo", spans=(Span(0, 9),))])


@pytest.mark.usefixtures("mate")
@pytest.mark.usefixtures("brief_training")
def test_a_model_for_another_task_is_refused_and_replaced(trained):
    with pytest.raises(LabelerError, match="trained for jmasa"):
        next(trained.predict([Post("", "Oslo")]))
    assert trained.retrain(quick=True).model.recipe == "full"
