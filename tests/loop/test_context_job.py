"""Which contexts the loop makes, and which of them annotators see."""

import pytest
from fake_studio import connect_fake
from support import pool, record, write_jsonl

from labeler.loop.context_job import catch_up
from labeler.store.predictions import stored_predictions
from labeler.workspace import Workspace


@pytest.fixture(autouse=True)
def every_post_is_hard(trained, tmp_path, monkeypatch):
    monkeypatch.setenv("LABELER_CONTEXT__ALPHA", "1")
    trained.import_files(write_jsonl(tmp_path / "pool.jsonl", pool(3)))
    trained.close()


def shown(project, studio):
    project.sync()
    return {task.data["post_id"]: task.data["context"] for task in studio.all_tasks()}


def test_a_local_models_text_is_not_shown_but_a_files_is(trained, tmp_path, monkeypatch):
    studio = connect_fake(trained, monkeypatch)
    assert trained.generate_contexts().generated == 3
    trained.import_contexts(
        write_jsonl(tmp_path / "c.jsonl", [{"id": "pool-1", "context": "True."}])
    )
    assert shown(trained, studio) == {"pool-0": "", "pool-1": "True.", "pool-2": ""}


@pytest.mark.parametrize("is_shown", [False, True])
def test_the_loop_generates_for_the_head_only_if_someone_reads_it(
    trained, tmp_path, monkeypatch, is_shown
):
    monkeypatch.setenv("LABELER_CONTEXT__SHOW_LOCAL", str(is_shown))
    studio = connect_fake(trained, monkeypatch)
    trained.sync()
    catch_up(Workspace(trained.folder))
    assert trained.export_contexts(tmp_path / "made.jsonl") == 3 * is_shown
    assert any(shown(trained, studio).values()) == is_shown


def test_the_loop_gives_the_head_a_second_opinion_with_no_context(trained, monkeypatch):
    connect_fake(trained, monkeypatch)
    trained.sync()
    workspace = Workspace(trained.folder)
    catch_up(workspace)
    with workspace.database.read() as connection:
        found = stored_predictions(connection, 1, [each["id"] for each in pool(3)]).values()
    assert [each != each.unfused for each in found] == [True] * 3


def test_the_loop_stops_generating_once_dev_shows_no_gain(trained, tmp_path, monkeypatch):
    def add_dev(numbers):
        rows = [record(f"we love [Oslo+] {'we ' * n}{n}", id=f"dev-{n}") for n in numbers]
        trained.import_files(write_jsonl(tmp_path / "dev.jsonl", rows), split="dev")
        trained.sync()
        catch_up(Workspace(trained.folder))
        return trained.export_contexts(tmp_path / "made.jsonl")

    monkeypatch.setattr("labeler.contexts.fuser.context_gain", lambda *_: -0.1)
    connect_fake(trained, monkeypatch)
    made = add_dev(range(6))
    assert made > 0
    assert add_dev(range(6, 12)) == made
