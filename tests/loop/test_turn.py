"""A turn of the loop and its background jobs, against the stand-in for Label Studio."""

from types import SimpleNamespace

import pytest
from fake_studio import connect_fake, marking
from support import LABELLED, PLACES, pool, write_jsonl

from labeler import LabelerError
from labeler.loop import jobs
from labeler.loop.retrain_job import RetrainJob
from labeler.loop.turn import Loop
from labeler.models.scoring import Scorer
from labeler.store import predictions
from labeler.store.models import TEACHERS
from labeler.workspace import Workspace


@pytest.fixture(autouse=True)
def children(monkeypatch):
    """The jobs' processes. None really starts, and a test ends one by giving it an exit code."""
    started = []

    def start(module, *_, log, **__):
        child = SimpleNamespace(module=module, log=log, exit_code=None, stop=lambda: None)
        child.last_line = lambda: "Out of memory."
        started.append(child)
        return child

    monkeypatch.setattr(jobs, "Child", start)
    monkeypatch.setenv("LABELER_CONTEXT__ENABLED", "false")
    return started


def loop_of(project):
    workspace = Workspace(project.folder)
    return Loop(workspace, Scorer(workspace))


def test_with_no_labels_the_first_queue_is_marked_and_waits_for_few_posts(
    project, tmp_path, monkeypatch
):
    project.import_files(write_jsonl(tmp_path / "pool.jsonl", pool(500)))
    studio = connect_fake(project, monkeypatch)
    loop_of(project).turn(studio)
    [prediction] = studio.annotator().next_task().predictions
    assert prediction["result"][0]["value"]["text"] in PLACES
    with Workspace(project.folder).database.read() as connection:
        assert 0 < predictions.count_scored(connection, TEACHERS) <= 32


def test_turns_bring_labels_in_and_start_one_retrain(trained, tmp_path, monkeypatch, children):
    monkeypatch.setenv("LABELER_LOOP__RETRAIN_EVERY", "2")
    trained.import_files(write_jsonl(tmp_path / "pool.jsonl", pool(6)))
    studio = connect_fake(trained, monkeypatch)
    loop, ann, retrains = loop_of(trained), studio.annotator("ann@example.com"), []
    loop.turn(studio)
    for _ in range(3):
        ann.submit(ann.next_task().id, marking("POS"))
        loop.turn(studio)
        retrains.append(len(children))
    assert (trained.status().labelled, retrains) == (len(LABELLED) + 3, [0, 1, 1])


def test_a_label_made_while_label_studio_was_out_of_reach_comes_in(trained, tmp_path, monkeypatch):
    trained.import_files(write_jsonl(tmp_path / "pool.jsonl", pool(2)))
    studio = connect_fake(trained, monkeypatch)
    loop, ann = loop_of(trained), studio.annotator("ann@example.com")
    loop.turn(studio)
    ann.submit(ann.next_task().id, marking("POS"))
    studio.is_down = True
    with pytest.raises(LabelerError, match="Cannot reach"):
        loop.turn(studio)
    studio.is_down = False
    loop.turn(studio)
    assert trained.status().labelled == len(LABELLED) + 1


@pytest.fixture
def failed(project, tmp_path, monkeypatch, children):
    """A retrain that is due, and whose first run has just failed."""
    monkeypatch.setenv("LABELER_TEACHERS__ENABLED", "false")
    monkeypatch.setenv("LABELER_LOOP__RETRAIN_EVERY", "2")
    project.import_files(write_jsonl(tmp_path / "a.jsonl", LABELLED), split="train")
    job = RetrainJob(Workspace(project.folder))
    job.start_if_due()
    assert (job.collect(), job.busy) == (False, True)
    children[0].exit_code = 1
    assert (job.collect(), job.busy) == (True, False)
    return job


def test_a_failed_job_says_why_and_rests_for_five_minutes(failed, children, monkeypatch):
    assert failed.problem.startswith("The last retrain failed. Out of memory. Its log is ")
    now = jobs.time.monotonic()
    for seconds, runs in ((290, 1), (301, 2)):
        monkeypatch.setattr(jobs, "time", SimpleNamespace(monotonic=lambda x=seconds: now + x))
        failed.start_if_due()
        assert len(children) == runs


def test_start_training_does_not_wait_for_the_rest(failed, children):
    failed.requested = True
    failed.start_if_due()
    children[1].exit_code = -9
    failed.collect()
    assert "It was killed." in failed.problem
