"""Posts that come back, and what a label costs Label Studio, against its stand-in."""

import pytest
from fake_studio import connect_fake, marking
from support import pool, write_jsonl

from labeler.sync.connect import look_up
from labeler.sync.publish import Match, publish
from labeler.sync.pull import pull
from labeler.workspace import Workspace

OVERLAPPING = marking("POS", 0, 2) + marking("NEG", 0, 4)
UNUSABLE = [{"from_name": "verdict", "type": "choices", "value": {"choices": ["Unusable"]}}]


@pytest.fixture
def studio(project, tmp_path, monkeypatch):
    monkeypatch.setenv("LABELER_TEACHERS__ENABLED", "false")
    monkeypatch.setenv("LABELER_QUEUE__ORDER", "random")
    project.import_files(write_jsonl(tmp_path / "pool.jsonl", pool(100)))
    connected = connect_fake(project, monkeypatch)
    project.sync()
    return connected


def sentiments(project, task):
    aspects = project.posts([task.data["post_id"]])[0].aspects
    return aspects and [each.sentiment for each in aspects]


def disputed_task(project, studio):
    task = studio.annotator("ann@example.com").next_task()
    for name, label in (("ann", "POS"), ("bo", "NEG")):
        studio.annotator(f"{name}@example.com").submit(task.id, marking(label))
    assert [each.kind for each in project.review(size=0)] == ["disagreement"]
    return task


def test_an_invalid_update_comes_back_and_leaves_the_label(project, studio):
    ann = studio.annotator("ann@example.com")
    task = ann.next_task()
    annotation = ann.submit(task.id, marking("POS"))
    project.sync()
    ann.update(annotation, result=OVERLAPPING)
    project.sync()
    again = ann.next_task()
    assert (again.data["post_id"], sentiments(project, task)) == (task.data["post_id"], ["POS"])

    ann.skip(again.id)
    project.sync()
    while (last := ann.next_task()).data["post_id"] != task.data["post_id"]:
        ann.submit(last.id, [])
    ann.submit(last.id, marking("NEG"))
    project.sync()
    assert (sentiments(project, task), ann.next_task()) == (["NEG"], None)


def test_an_invalid_answer_to_a_review_comes_back_as_that_review(project, studio):
    task, lead = disputed_task(project, studio), studio.annotator()
    lead.submit(lead.next_task().id, OVERLAPPING)
    project.sync()
    assert studio.annotator("bo@example.com").next_task().data["post_id"] != task.data["post_id"]
    lead.submit(lead.next_task().id, marking("NEU"))
    project.sync()
    assert (sentiments(project, task), project.status().in_review) == (["NEU"], 0)


def test_unusable_closes_a_dispute(project, studio):
    task, lead = disputed_task(project, studio), studio.annotator()
    lead.submit(lead.next_task().id, UNUSABLE)
    assert project.review(size=0) == []
    assert (sentiments(project, task), project.status().unusable) == (None, 1)


def test_a_label_costs_a_few_calls_and_a_ranking_is_short_meanwhile(project, studio):
    workspace, ann = Workspace(project.folder), studio.annotator("ann@example.com")

    def turn():
        remote = look_up(workspace, studio)
        pull(workspace, remote, everything=False)
        return publish(workspace, remote, None, match=Match.CLOSE)

    for _ in range(3):
        ann.submit(ann.next_task().id, marking("POS"))
        studio.calls.clear()
        assert (turn(), turn(), studio.calls["change_task_data"]) == (0, 0, 3)
    assert ann.next_task().data["labeler_progress"] == "3 labelled so far."
    project.sample_per_combo("NEG=2")
    assert turn() == 40
