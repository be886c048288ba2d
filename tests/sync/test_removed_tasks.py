"""What `remove` and `imports undo` do in Label Studio, on its stand-in."""

import pytest
from fake_studio import connect_fake, marking
from support import write_jsonl

CONFIG = """<View><Text name="text" value="$text"/><Labels name="aspect" toName="text">
<Label value="POS"/><Label value="NEU"/><Label value="NEG"/></Labels></View>"""
THEIRS = [{"id": "a", "text": "Al was here"}, {"text": "Bo was there", "city": "Bonn"}]


@pytest.fixture
def studio(project, monkeypatch, tmp_path):
    """The team made tasks 1 and 2. Import 1 has the first of those, and two more posts."""
    monkeypatch.setenv("LABELER_TEACHERS__ENABLED", "false")
    rows = [THEIRS[0], {"id": "c", "text": "Cy is ours"}, {"id": "d", "text": "Di is ours"}]
    project.import_files(write_jsonl(tmp_path / "a.jsonl", rows), split="train")
    connected = connect_fake(project, monkeypatch, CONFIG, THEIRS)
    project.sync()
    return connected


def texts(project, studio):
    """The first word of each post here, and of each task there."""
    project.sync()
    here = sorted(post.text[:2] for post in project.posts())
    return " ".join(here), " ".join(sorted(x.data["text"][:2] for x in studio.all_tasks()))


def task_of(studio, post_id):
    return next(task.id for task in studio.all_tasks() if task.data.get("post_id") == post_id)


def test_remove_deletes_every_task_of_the_post_at_once(project, studio):
    ann = studio.annotator("ann@example.com")
    ann.skip(task_of(studio, "c"))
    assert texts(project, studio)[1] == "Al Bo Cy Cy Di"
    project.remove("a", "c")
    assert sorted(task.data["text"][:2] for task in studio.all_tasks()) == ["Bo", "Di"]
    assert texts(project, studio) == ("Bo Di", "Bo Di")


def test_if_label_studio_is_down_the_next_sync_deletes_them(project, studio):
    studio.is_down = True
    project.remove("c")
    assert ["next sync" in each.cause for each in project.problems()] == [True]
    studio.annotator("ann@example.com").submit(task_of(studio, "c"), marking("POS"))
    studio.is_down = False
    assert (texts(project, studio), project.problems()) == (("Al Bo Di", "Al Bo Di"), [])


def test_another_task_that_took_the_id_meanwhile_is_spared(project, studio):
    newest = studio.all_tasks()[-1]
    studio.is_down = True
    project.remove(newest.data["post_id"])
    studio.is_down = False
    studio.delete_task(newest.id)
    assert studio.import_tasks(studio.project_id, [{"text": "Ed is new"}]) == [newest.id]
    assert ["Ed" in each for each in texts(project, studio)] == [True, True]


def test_a_removed_post_is_not_pulled_back_in(project, studio):
    before = [task.data for task in studio.all_tasks()]
    project.remove(*(post.id for post in project.posts()))
    studio.import_tasks(studio.project_id, before)
    assert texts(project, studio)[0] == ""
    assert ["was removed" in each.cause for each in project.problems()] == [True] * 4


def test_undo_spares_the_teams_tasks_and_a_label_that_was_not_yet_read(project, studio):
    studio.annotator("ann@example.com").submit(task_of(studio, "c"), marking("POS"))
    project.undo_import(1)
    assert texts(project, studio) == ("Al Bo Cy", "Al Bo Cy")
    assert project.posts(["c"])[0].aspects[0].sentiment == "POS"


def test_posts_that_are_imported_again_after_an_undo_get_new_tasks(project, studio, tmp_path):
    studio.is_down = True
    project.undo_import(1)
    project.import_files(tmp_path / "a.jsonl", split="dev")
    studio.is_down = False
    assert texts(project, studio) == ("Al Bo Cy Di", "Al Bo Cy Di")
