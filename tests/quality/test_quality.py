"""Settling labels, agreement, reviews and the report."""

import json

import pytest
from support import LABELLED, PLACES, pool, post, record, studio_task, write_jsonl

from labeler.core.metrics import interval
from labeler.core.settling import Vote, settle
from labeler.core.tasks import Task
from labeler.quality.agreement import Agreement, agreement
from labeler.store import links
from labeler.studio.layout import read_layout
from labeler.studio.payloads import StudioTask
from labeler.sync.pull import record_tasks
from labeler.templates import labelling_config
from labeler.workspace import Workspace


@pytest.mark.parametrize(
    ("votes", "winner"),
    [
        ("", None),
        ("a+", 0),
        ("a+ a-", 1),
        ("a+ b+", 1),
        ("a+ b-", None),
        ("a+ b- c+", 2),
        ("a+ b- c=", None),
        ("a+ a+ b-", None),
        ("a+ b- b+", 2),
        ("a+ b+ !-", 2),
        ("!+ !-", None),
        ("!+ !- a=", 2),
        ("!+ a-", 0),
        ("a+ !- b+ c-", 1),
    ],
)
def test_the_rule(votes, winner):
    given = [Vote(post(f"[x{y}]").aspects, None if who == "!" else who) for who, y in votes.split()]
    assert settle(given) == winner


def test_agreement_worked_by_hand():
    marked = [
        {"a": "[x+] [y-]", "b": "[x+] y"},
        {"a": "[x+]", "b": "[x-]"},
        {"a": "[x=]", "c": "[x=]"},
        {"b": "[x-]", "c": "[x-]"},
        {"a": "[x+]"},
    ]
    labels = [{who: post(text).aspects for who, text in each.items()} for each in marked]
    # Spans: 2 × 4 ÷ 9. α: 8 values (3 POS, 3 NEG, 2 NEU), so 1 - 7 × 2 ÷ (64 - 9 - 9 - 4).
    assert agreement(labels, Task.JMASA) == Agreement(4, 88.89, 75, 0.667)
    assert agreement(labels, Task.JMASA, "a") == Agreement(3, 85.71, 66.67, None)
    assert agreement(labels, Task.MASC).span_f1 is None
    assert agreement(labels[-1:], Task.JMASA) == Agreement(0, None, None, None)


def test_the_interval_is_wilsons():
    assert interval(50, 100) == pytest.approx((40.38, 59.62))
    assert interval(100, 10) == pytest.approx((72.25, 100))


@pytest.fixture
def pull(project):
    workspace = Workspace(project.folder)
    layout = read_layout(labelling_config(Task.JMASA), Task.JMASA, {})

    def run(task_id, task):
        with workspace.database.write() as connection:
            link = links.activate_link(connection, 1, "then", url="", private=True)
            tasks = [StudioTask.model_validate(task | {"id": task_id})]
            record_tasks(connection, link, layout, tasks, workspace.pictures_folder)

    return run


def test_a_dispute_is_kept_out_until_a_review_settles_it(cli, trained, pull, tmp_path):
    text = "we see Oslo"
    cli(
        "import", write_jsonl(tmp_path / "a.jsonl", [{"id": "p", "text": text}]), "--split", "train"
    )
    pull(1, studio_task(text, ("a", "we see [Oslo+]"), ("b", "we see [Oslo-]"), post_id="p"))
    assert cli("status", "--json").json["unsettled"] == 1
    assert trained.retrain(quick=True).model.labels == len(LABELLED)
    exported = cli("export")
    assert (text in exported.out, "annotators disagree: 1" in exported.err) == (False, True)

    [listed] = cli("review", "--size", "0", "--dry-run", "--json").json
    assert 'POS for "Oslo"; or NEG for "Oslo"' in listed["reason"]
    assert [cli("review", "--size", "0", "--json").json for _ in range(2)] == [[listed], []]
    assert trained.status().in_review == 1

    pull(2, studio_task(text, ("a", "we see [Oslo=]"), post_id="p", labeler_review=1))
    assert trained.posts(["p"])[0].aspects == post("we see [Oslo=]").aspects
    assert (trained.status().unsettled, trained.status().in_review) == (0, 0)
    assert "p" not in [each["id"] for each in cli("review", "--json").json]
    assert cli("annotators", "--json").json["agreement"]["sentiment"] == 0


def test_an_invalid_annotation_is_sent_back(cli, pull):
    task = studio_task("New York", ("a", "[New+] [York+]"))
    task["annotations"][0]["result"][0]["value"]["end"] = 8
    pull(1, task)
    assert [each["kind"] for each in cli("review", "--json").json] == ["invalid"]


@pytest.mark.parametrize(
    ("task", "wrong"), [("jmasa", "we love [Oslo-] again"), ("mate", "[we+] love Oslo again")]
)
def test_a_wrong_train_label_comes_first(cli, tmp_path, monkeypatch, task, wrong):
    monkeypatch.setenv("LABELER_TASK", task)
    verbs = {"love": "+", "hate": "-"}
    rows = [record(f"we {x} [{y}{verbs[x]}] {n}") for x in verbs for y in PLACES for n in range(4)]
    rows += [record(wrong, id="wrong"), record(f"{wrong} today", id="dev", split="dev")]
    cli("import", write_jsonl(tmp_path / "a.jsonl", ({"split": "train"} | row for row in rows)))
    found = [each["id"] for each in cli("review", "--size", "2", "--json").json]
    assert (found[0], "dev" in found, len(found) <= 2) == ("wrong", False, True)


def test_taking_suggestions_is_counted_per_annotator(cli, trained, pull, tmp_path):
    rows = [{"id": x, "text": f"we see {x}", "split": "train"} for x in PLACES[:3]]
    cli(
        "import",
        write_jsonl(tmp_path / "a.jsonl", [*rows, record("we love [Oslo+] we", split="dev")]),
    )
    for number, (place, mark) in enumerate(zip(PLACES, "++-", strict=False)):
        task = studio_task(f"we see {place}", ("a", f"we see [{place}{mark}]"), post_id=place)
        shown = studio_task("", ("", f"we see [{place}+]"))["annotations"] if number else []
        task["annotations"][0] |= {"parent_prediction": 1, "lead_time": 2.0 + number}
        pull(number, task | {"predictions": shown})
    found = cli("annotators", "--json").json
    [own] = found["annotators"]
    assert [own[x] for x in ("labels", "suggested", "accepted", "median_seconds")] == [3, 2, 1, 3]
    assert found["blind"]["scores"]["posts"] == 1
    assert "1 of 2" in cli("annotators").out


def test_the_reports_figures_are_those_of_evaluate(cli, trained, tmp_path):
    dev = [record(f"{x} we", split="dev") for x in ("we love [Oslo+]", "we love [Rome-]", "[we+]")]
    cli("import", write_jsonl(tmp_path / "a.jsonl", dev + pool(9)))
    found = cli("report", "--json").json
    blind = found["blind"]
    assert blind["scores"].items() <= cli("evaluate", "--json").json.items()
    totals = {name: sum(row.values()) for name, row in blind["confusion"].items() if name != "none"}
    assert totals == {"POS": 2, "NEG": 1}
    assert {name: x["posts"] for name, x in blind["by_combination"].items()} == totals
    assert sum(found["deltas"]) == sum(x.delta is not None for x in trained.next_posts(9))
    hardest = min(trained.next_posts(9), key=lambda pick: pick.delta or 1)
    assert found["hardest"][0]["post"]["id"] == hardest.post_id


def test_a_model_that_cannot_run_does_not_stop_the_report(cli, trained, tmp_path):
    trained.import_files(write_jsonl(tmp_path / "a.jsonl", pool(2)))
    (trained.folder / "models/gmp-1/gmp.safetensors").write_text("damaged")
    assert cli("report", "-o", tmp_path / "r.html").code == 0
    assert "Cannot load the model" in (tmp_path / "r.html").read_text()


@pytest.mark.parametrize("task", ["mate", "masc", "sentence"])
def test_every_task_has_a_report(cli, tmp_path, monkeypatch, task):
    monkeypatch.setenv("LABELER_TASK", task)
    rows = [row | {"sentiment": "POS"} for row in LABELLED[:9]]
    cli("import", write_jsonl(tmp_path / "a.jsonl", rows[:3]), "--split", "dev")
    cli("import", write_jsonl(tmp_path / "b.jsonl", rows[3:]), "--split", "train", "--unlabelled")
    found = json.loads(cli("report", "--json").out)
    assert (found["blind"]["scores"]["posts"], len(found["hardest"])) == (3, 6)
