"""Limits, secrets and untrusted models."""

import json
import os
import resource
import shutil
import struct
import subprocess
import sys
import zipfile
import zlib
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest
from mock_endpoint import mock_endpoint
from PIL import Image
from support import LABELLED, studio_task, write_jsonl

from labeler.core.errors import StudioError
from labeler.studio.client import StudioClient
from labeler.sync.old_rankings import expired

MEMORY_CAP, CPU_SECONDS_CAP = 1_000_000_000, 30


def capped(*arguments):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
        resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS_CAP, CPU_SECONDS_CAP))

    command = [sys.executable, *map(str, arguments)]
    one_thread = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    return subprocess.run(command, capture_output=True, text=True, preexec_fn=cap, env=one_thread)


def sparse(path):
    with path.open("wb") as file:
        file.truncate(3 * MEMORY_CAP)


def zip_bomb(path):
    book = zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1)
    with book, book.open("xl/sharedStrings.xml", "w") as part:
        for _ in range(51):
            part.write(b" " * 10_000_000)


def line(**fields):
    return lambda path: write_jsonl(path, [{"text": "a"} | fields])


LAUGHS = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))
OVERSIZE = {
    "line.jsonl": (sparse, "70,000,000 characters"),
    "line.csv": (sparse, "70,000,000 characters"),
    "line.txt": (sparse, "70,000,000 characters"),
    "whole.json": (sparse, "500,000,000 bytes"),
    "whole.xml": (sparse, "500,000,000 bytes"),
    "bomb.xlsx": (zip_bomb, "500,000,000 bytes"),
    "laughs.xml": (
        lambda x: x.write_text(f'<!DOCTYPE a [<!ENTITY e0 "a">{LAUGHS}]><a>&e9;</a>'),
        "entities",
    ),
    "deep.json": (lambda path: path.write_text("[" * 5_000_000), "nested too deeply"),
    "deep.jsonl": (line(more=json.loads("[" * 60 + "]" * 60)), "more than 50 deep"),
    "number.json": (lambda path: path.write_text(f"[{'9' * 5_000_000}]"), "digits"),
    "text.jsonl": (line(text="a" * 20_000_000), "at most 100000"),
    "aspects.jsonl": (line(aspects=[{"text": "a"}] * 100_000), "at most 2000"),
}


@pytest.mark.parametrize("name", OVERSIZE)
def test_an_oversize_file_is_refused_under_a_cap_on_memory_and_time(project, tmp_path, name):
    make, message = OVERSIZE[name]
    make(tmp_path / name)
    done = capped("-m", "labeler", "--project", project.folder, "import", tmp_path / name)
    (tmp_path / name).unlink()
    assert (done.returncode, "Traceback" in done.stderr) == (1, False), done.stderr[-500:]
    assert message in done.stderr


def test_an_oversize_picture_is_left_out_under_the_same_caps(tmp_path):
    sparse(tmp_path / "heavy.png")
    (tmp_path / "program.eps").write_text("%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n")
    Image.new("RGB", (8, 8)).save(tmp_path / "small.png")
    small = (tmp_path / "small.png").read_bytes()
    for name, side in (("wide.png", 9200), ("vast.png", 100_000)):
        header = b"IHDR" + struct.pack(">II", side, side) + small[24:29]
        (tmp_path / name).write_bytes(
            small[:12] + header + struct.pack(">I", zlib.crc32(header)) + small[33:]
        )
    Image.new("RGB", (10_000, 10_000)).save(tmp_path / "camera.jpg")
    names = ["heavy.png", "program.eps", "wide.png", "vast.png", "camera.jpg"]
    script = "import sys; from labeler.pictures.decode import open_picture\n"
    script += "print([*map(open_picture, sys.argv[1:])].count(None))"
    done = capped("-c", script, *(tmp_path / name for name in names))
    (tmp_path / "heavy.png").unlink()
    assert done.stdout == "4\n"
    assert all(x in done.stderr for x in ("50,000,000 bytes", "80,000,000 pixels", "identify"))


def test_an_exported_task_reads_no_picture_outside_the_folder(project, tmp_path):
    (tmp_path / "export").mkdir()
    for path in (tmp_path / "private.png", tmp_path / "export" / "ours.png"):
        Image.new("RGB", (8, 8)).save(path)
    names = ["ours.png", "../private.png", str(tmp_path / "private.png")]
    tasks = [studio_task(name, image=name) for name in names]
    project.import_files(write_jsonl(tmp_path / "export" / "a.jsonl", tasks))
    assert [post.picture_path is not None for post in project.posts()] == [True, False, False]


def test_the_token_follows_no_redirect_to_another_server():
    with mock_endpoint() as studio, mock_endpoint() as other:
        studio.redirect = other.url
        client = StudioClient(studio.url, "the-token")
        with pytest.raises(StudioError, match="redirects to"):
            client.import_tasks(1, [{"text": "a"}])
        client.close()
        assert other.requests == []


def test_a_database_password_is_in_no_message(cli, tmp_path, monkeypatch):
    for url in (f"me:secret@/x?host={tmp_path}", f"me@/x?host={tmp_path}&password=secret"):
        monkeypatch.setenv("LABELER_DATABASE", f"postgresql://{url}")
        result = cli("status")
        assert (result.code, "secret" in result.err) == (1, False)


def test_pickled_weights_are_refused(cli, tiny_models, tmp_path, monkeypatch):
    import torch
    from safetensors.torch import load_file

    folder = shutil.copytree(tiny_models.entity_tagger, tmp_path / "model")
    torch.save(load_file(folder / "model.safetensors"), folder / "pytorch_model.bin")
    (folder / "model.safetensors").unlink()
    monkeypatch.setenv("LABELER_TEACHERS__ENTITY_TAGGER", str(folder))
    assert "Cannot load" in cli("predict", write_jsonl(tmp_path / "a.jsonl", LABELLED)).err


def test_a_models_own_code_is_never_run(cli, tiny_models, tmp_path, monkeypatch):
    folder = shutil.copytree(tiny_models.entity_tagger, tmp_path / "model")
    (folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    config = {"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}
    (folder / "config.json").write_text(json.dumps(config))
    monkeypatch.setenv("LABELER_TEACHERS__ENTITY_TAGGER", str(folder))
    monkeypatch.setattr("builtins.input", lambda _: "y")
    assert "Cannot load" in cli("predict", write_jsonl(tmp_path / "a.jsonl", LABELLED)).err
    assert not (tmp_path / "ran").exists()


def test_a_teams_rankings_are_kept_for_a_week():
    now = datetime(2027, 1, 31, 12, tzinfo=UTC)
    names = [f"gmp-1 {now - timedelta(hours=hours):%Y-%m-%d %H:%M:%S}.000" for hours in range(12)]
    old = [f"teachers 2027-01-{day} 11:00:00.000" for day in (20, 24, 25)]
    assert expired([*names, *old, "theirs 2020"], now, private=False) == old[:2]
    assert expired([*names, *old], now, private=True) == [*old, names[11], names[10]]


def test_logs_can_be_json(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("LABELER_LOG_FORMAT", "json")
    (tmp_path / "a.csv").write_text("text,lang\nHello,en\n")
    lines = "".join(cli("import", tmp_path / x).err for x in ("a.csv", "gone.csv")).splitlines()
    assert [json.loads(each)["level"] for each in lines] == ["info", "info", "error"]
    assert json.loads(lines[-1]).keys() == {"time", "level", "logger", "message"}


def test_a_full_disk_is_named(cli, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1000))
    assert "disk is full" in cli("status").out


@pytest.mark.parametrize("command", [("report",), ("context", "export"), ("simulate", "a.csv")])
def test_no_command_writes_over_the_projects_own_files(cli, trained, command):
    before = (trained.folder / "labeler.toml").read_bytes()
    assert "labeler.toml" in cli(*command, "-o", trained.folder / "labeler.toml").err
    assert (trained.folder / "labeler.toml").read_bytes() == before
