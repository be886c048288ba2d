"""`sync` against the stand-in for Label Studio: what annotators get, and at what cost."""

import pytest
from fake_studio import connect_fake, marking
from support import LABELLED, pool, write_jsonl

from labeler import LabelerError


@pytest.fixture
def studio(trained, tmp_path, monkeypatch):
    monkeypatch.setenv("LABELER_QUEUE__HEAD", "6")
    dev = [{"id": "dev-0", "text": "we love Rome today", "split": "dev"}]
    trained.import_files(write_jsonl(tmp_path / "pool.jsonl", pool(12) + dev))
    return connect_fake(trained, monkeypatch)


def test_the_stream_follows_our_order_as_the_head_is_refilled(trained, studio):
    ann, served, expected = studio.annotator("ann@example.com"), [], []
    while len(served) < 13:
        if len(served) % 5 == 0:
            trained.sync()
            expected += [pick.post_id for pick in trained.next_posts(5)]
        task = ann.next_task()
        served.append(task.data["post_id"])
        if served[-1] == "dev-0":
            assert [each["result"] for each in task.predictions] == [[]]
        ann.submit(task.id, marking("NEU"))
    assert (served, len({*served}), ann.next_task()) == (expected, 13, None)
    trained.sync()
    assert trained.status().labelled == len(LABELLED) + 13


def test_only_the_head_is_sent_and_a_second_sync_writes_nothing(trained, studio):
    assert (trained.sync().published, len(studio.all_tasks())) == (6, 6)
    studio.calls.clear()
    assert trained.sync().published == 0
    assert not {"import_tasks", "import_predictions", "change_task_data"} & {*studio.calls}


def test_tasks_that_arrived_before_a_failure_are_not_sent_again(trained, studio, monkeypatch):
    def arrives_unanswered(*arguments):
        send(*arguments)
        raise LabelerError("The connection was dropped.")

    send = studio.import_tasks
    with monkeypatch.context() as patch:
        patch.setattr(studio, "import_tasks", arrives_unanswered)
        with pytest.raises(LabelerError, match="dropped"):
            trained.sync()
    assert (trained.sync().published, len(studio.all_tasks())) == (6, 6)
