"""`imports undo` and `remove`."""

import base64
import io
import shutil

import pytest
from fake_studio import connect_fake, marking
from PIL import Image
from sqlalchemy import select
from support import record, write_jsonl

from labeler import LabelerError
from labeler.core.posts import digest
from labeler.store import labels, tables

SECRET = "Zbigniew"
DOOMED = record(f"[{SECRET}-] owes me money since last May", id="doomed", address="Xanadu Street")


def inline_picture(colour):
    Image.new("RGB", (8, 8), colour).save(file := io.BytesIO(), "PNG")
    return "data:image/png;base64," + base64.b64encode(file.getvalue()).decode()


def test_a_wrong_role_is_undone_and_the_file_imported_again(cli, tmp_path):
    file = write_jsonl(tmp_path / "a.jsonl", [record("Loved [Paris+]")])
    cli("import", file, "--split", "test")
    assert "dropped 1 post and 1 label" in cli("imports", "undo", 1).out
    assert "undone already" in cli("imports", "undo", 1).err
    assert "does not exist" in cli("imports", "undo", 2).err
    assert cli("import", file, "--split", "train", "--json").json["number"] == 2
    assert cli("status", "--json").json["new_labels"] == 1
    listed = cli("imports", "--json").json
    assert [(x["number"], x["is_undone"], x["files"]) for x in listed] == [
        (1, True, [str(file)]),
        (2, False, [str(file)]),
    ]
    assert "undone" in cli("imports").out


def test_undo_restores_columns_pictures_and_labels(desk):
    desk.add([record("Loved [Paris+]", id="p", stars=5, image=inline_picture("red"))])
    before = desk.export(), desk.project.posts()
    desk.add([record("Loved [Paris-]", id="p", stars=1, image=inline_picture("blue"))])
    desk.add([{"text": "Unrelated"}])
    desk.project.undo_import(2)
    assert (desk.export()[:1], desk.project.posts()[:1]) == before
    assert [*map(str, (desk.project.folder / "pictures").iterdir())] == [before[1][0].picture_path]


def test_undo_refuses_to_drop_later_labels_unless_forced(desk):
    desk.add([{"id": "p", "text": "Paris"}])
    desk.add([record("[Paris+]", id="p")])
    with pytest.raises(LabelerError, match=r"Later imports .* 1: 2\."):
        desk.project.undo_import(1)
    desk.project.undo_import(2)
    with desk.project._workspace.database.write() as connection:
        said = labels.Revision("p", "studio:1", labels.Status.LABEL, annotator="ann")
        labels.add_revisions(connection, [said])
    with pytest.raises(LabelerError, match="People have labelled 1 "):
        desk.project.undo_import(1)
    assert desk.labels() == [""]
    assert desk.project.undo_import(1, force=True).labels == 1
    assert desk.export() == []


def test_remove_leaves_no_trace_in_the_project(desk, tmp_path):
    others = [record(f"[Oslo+] day {n}", id=f"p{n}") for n in range(300)]
    desk.add([*others[:150], DOOMED | {"image": inline_picture("red")}, *others[150:]])
    desk.add([DOOMED | {"address": "Xanadu Road", "image": inline_picture("blue")}])
    desk.add([DOOMED], as_suggestions=True)
    contexts = write_jsonl(tmp_path / "c.jsonl", [{"id": "doomed", "context": f"{SECRET} lives"}])
    desk.project.import_contexts(contexts)
    database = desk.project._workspace.database
    with database.write() as connection:
        cached = {"digest": digest(DOOMED["text"]), "encoder": "e", "features": SECRET.encode()}
        connection.execute(tables.features.insert().values(cached))

    assert desk.project.remove("doomed").posts == ["doomed"]
    assert len(desk.export()) == 300
    with database.read() as connection:
        rows = str([connection.execute(select(x)).all() for x in tables.metadata.tables.values()])
    files = [path for path in desk.project.folder.rglob("*") if path.is_file()]
    for content in (rows.encode(), *(path.read_bytes() for path in files)):
        for trace in (SECRET, "Xanadu", "PNG", "iVBOR", digest(DOOMED["text"])):
            assert trace.encode() not in content


def test_a_twin_that_stays_keeps_the_label_and_the_picture(desk):
    picture = {"image": inline_picture("red")}
    desk.add([record("Cold [food-]", id="a") | picture, {"id": "b", "text": "Cold food"} | picture])
    assert desk.project.remove("a").copies == ["b"]
    assert desk.labels() == ["-"]
    assert len([*(desk.project.folder / "pictures").iterdir()]) == 1


def test_remove_asks_first_and_names_what_still_holds_the_post(cli, trained):
    shutil.copy(trained.folder / "labeler.db", backup := trained.folder / "labeler.db.0007.backup")
    assert "--yes" in cli("remove", "labelled-0").err
    assert "no post 'typo'" in cli("remove", "labelled-0", "typo", "--yes").err
    assert trained.posts(["labelled-0"])
    removed = cli("remove", "labelled-0", "--yes", "--json").json
    assert (removed["models"], removed["backups"]) == (["gmp-1"], [str(backup)])
    assert "gmp-1" in cli("remove", "labelled-1", "--yes").out


def test_removed_and_undone_posts_leave_label_studio_and_do_not_come_back(
    trained, tmp_path, monkeypatch
):
    for name in ("a", "b"):
        rows = [{"id": name, "text": f"we see {name}", "split": "train"}]
        trained.import_files(write_jsonl(tmp_path / "a.jsonl", rows))
    studio = connect_fake(trained, monkeypatch)
    trained.sync()
    task = next(each for each in studio.all_tasks() if each.data["post_id"] == "a")
    studio.annotator("ann@example.com").submit(task.id, marking("POS"))
    trained.sync()
    trained.remove("a")
    trained.undo_import(3)
    trained.sync()
    assert (studio.all_tasks(), trained.posts(["a", "b"])) == ([], [])
