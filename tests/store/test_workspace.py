"""A project's folder when it is moved, damaged, read-only or set to another task."""

import os
import shutil
import stat

import pytest
from PIL import Image
from support import LABELLED, SENTENCES, record, write_jsonl

from labeler import LabelerError, Project


@pytest.fixture
def file(tmp_path):
    return write_jsonl(tmp_path / "a.jsonl", LABELLED)


def test_a_failed_first_import_leaves_no_project(tmp_path):
    spans = write_jsonl(tmp_path / "a.jsonl", [{"text": "Oslo", "aspects": [{"text": "Oslo"}]}])
    with Project(tmp_path / "new") as project:
        with pytest.raises(LabelerError, match="init --task masc"):
            project.import_files(spans)
        assert not project.folder.exists()
        project.init(task="masc")
        assert project.import_files(spans).added == 1


def test_a_failed_first_import_spares_the_folders_other_files(tmp_path, file):
    (tmp_path / "pictures").mkdir()
    with Project(tmp_path) as project, pytest.raises(LabelerError):
        project.import_files(file, tmp_path / "absent.jsonl")
    assert {each.name for each in tmp_path.iterdir()} == {"a.jsonl", "pictures"}


def test_a_moved_project_keeps_the_pictures_inside_it(project, tmp_path):
    Image.new("RGB", (8, 8)).save(project.folder / "a.png")
    project.import_files(write_jsonl(project.folder / "a.jsonl", [{"text": "a", "image": "a.png"}]))
    project.close()
    with Project(project.folder.rename(tmp_path / "moved")) as moved:
        assert moved.posts()[0].picture_path == str(tmp_path / "moved" / "a.png")


@pytest.mark.parametrize("lose", [os.unlink, lambda path: path.write_bytes(b"")])
def test_a_lost_database_is_refused_until_init(cli, project, file, tmp_path, lose):
    cli("import", file)
    cli("export", "-o", good := tmp_path / "good.jsonl")
    lose(project.folder / "labeler.db")
    for command in (["export", "-o", good], ["import", file], ["status"]):
        assert "missing or empty" in cli(*command).err
    assert len(good.read_text().splitlines()) == len(LABELLED)
    cli("init")
    assert (cli("status", "--json").json["posts"], project.settings.training.epochs) == (0, 40)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("jmasa", "sentence", "about aspects"),
        ("sentence", "jmasa", "about whole posts"),
        ("masc", "jmasa", "only the aspects that came"),
        ("mate", "jmasa", "no sentiment"),
        ("jmasa", "mate", None),
        ("jmasa", "masc", None),
    ],
)
def test_a_task_that_changes_what_labels_mean_is_refused(
    cli, tmp_path, monkeypatch, old, new, cause
):
    bare = [{"text": "off to Oslo", "aspects": [{"text": "Oslo"}]}]
    rows = {"sentence": SENTENCES, "mate": bare}.get(old, [record("off to [Oslo+]")])
    monkeypatch.setenv("LABELER_TASK", old)
    cli("import", write_jsonl(tmp_path / "a.jsonl", rows))
    monkeypatch.setenv("LABELER_TASK", new)
    result = cli("status")
    assert (result.code, cause is None or cause in result.err) == (int(bool(cause)), True)
    monkeypatch.setenv("LABELER_TASK", old)
    assert cli("imports", "undo", 1).code == 0
    monkeypatch.setenv("LABELER_TASK", new)
    assert cli("status").code == 0


def test_status_and_export_work_on_a_read_only_copy(project, file, tmp_path, monkeypatch):
    project.import_files(file)  # still open, so the copy has a write-ahead log
    copy = shutil.copytree(project.folder, tmp_path / "copy")
    before = {path: path.read_bytes() for path in copy.rglob("*") if path.is_file()}
    # File modes do not stop root.
    monkeypatch.setattr(os, "access", lambda path, _: not str(path).startswith(str(copy)))
    with Project(copy) as opened:
        assert opened.status().labelled == opened.export(tmp_path / "out.jsonl") == len(LABELLED)
        with pytest.raises(LabelerError, match="read-only"):
            opened.import_files(file)
    assert {path: path.read_bytes() for path in copy.rglob("*") if path.is_file()} == before


@pytest.mark.parametrize("content", [b"", b'{"a": ', b"[1]", b'{"a": 1}', b"\xff\xfe"])
def test_damaged_secrets_are_named(project, content):
    project.status()
    (project.folder / "secrets.json").write_bytes(content)
    assert "secrets.json is damaged" in project.status().problems[0]
    with pytest.raises(LabelerError, match="damaged"):
        project._workspace.secret("backend_password", lambda: "new")


def test_status_notices_a_damaged_model(trained):
    os.truncate(next((trained.folder / "models" / "gmp-1").glob("*.safetensors")), 100)
    assert "wrong size" in trained.status().problems[0]


def test_a_replaced_file_keeps_its_mode(project, file, tmp_path):
    project.import_files(file)
    file.chmod(0o640)
    project.export(file)
    assert stat.S_IMODE(file.stat().st_mode) == 0o640
