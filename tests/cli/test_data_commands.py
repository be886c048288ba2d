"""init, import, export, sample and status."""

import json
import os
import stat
import subprocess
import sys
from collections import Counter

import pytest
from PIL import Image
from support import LABELLED, pool, record, write_jsonl

from labeler import LabelerError, Project
from labeler.settings import Settings, load_settings
from labeler.templates import DEMO_POSTS

TABLE_1 = {
    "twitter15": {"POS": 32, "NEU": 64, "NEG": 16, "NEU+POS": 16, "NEG+NEU": 8, "NEG+POS": 2},
    "twitter17": {"POS": 32, "NEU": 32, "NEG": 16, "NEU+POS": 32, "NEG+NEU": 16}
    | {"NEG+POS": 2, "NEG+NEU+POS": 2},
}


def exported(cli, *options):
    return [json.loads(line) for line in cli("export", *options).out.splitlines()]


def combination_of(exported_post):
    return "+".join(sorted({each["sentiment"] for each in exported_post["aspects"]}))


def of_every_combination(count):
    marks = ["+", "=", "-", "+=", "-=", "+-", "+=-"]
    return [
        record(f"post {n} {kind} " + " ".join(f"[thing{mark}]" for mark in chosen))
        for kind, chosen in enumerate(marks)
        for n in range(count)
    ]


def test_a_new_project_is_private_and_lists_its_settings(tmp_path):
    with Project(tmp_path / "new") as project:
        project.init()
        with pytest.raises(LabelerError, match="already a project"):
            project.init()
    assert stat.S_IMODE(project.folder.stat().st_mode) == 0o700
    path = project.folder / "labeler.toml"
    path.write_text(path.read_text().replace("\n# ", "\n"))
    assert load_settings(project.folder).model_dump() == Settings().model_dump()


def test_reading_creates_no_project(tmp_path):
    with pytest.raises(LabelerError, match="no project"):
        Project(tmp_path / "typo").status()
    assert not (tmp_path / "typo").exists()


def test_the_environment_overrides_the_file(project, monkeypatch):
    monkeypatch.setenv("LABELER_TRAINING__EPOCHS", "2")
    assert (project.settings.training.epochs, project.settings.training.learning_rate) == (2, 2e-3)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("[loop]\nretrain_evry = 1", "loop.retrain_evry"),
        ("[queue]\nhead = 0", "queue.head"),
        ("[", "TOML"),
    ],
)
def test_a_bad_setting_is_named(cli, project, content, message):
    (project.folder / "labeler.toml").write_text(content)
    result = cli("status")
    assert result.code == 1
    assert message in result.err


def test_light_commands_load_no_heavy_library(project):
    project.status()
    script = (
        "import sys; from labeler.cli import main\n"
        "try: main()\n"
        "finally: print({'torch', 'label_studio_sdk', 'alembic', 'numpy'} & set(sys.modules))"
    )
    for arguments in (["--help"], ["--project", project.folder, "status"]):
        done = subprocess.run(
            [sys.executable, "-c", script, *arguments], capture_output=True, text=True
        )
        assert (done.returncode, done.stdout.splitlines()[-1]) == (0, "set()")


def test_importing_again_adds_nothing_and_labels_attach(cli, tmp_path):
    file = write_jsonl(tmp_path / "a.jsonl", [record("😍 [Paris+]"), record("hello", id="x")])
    assert cli("import", file, "--unlabelled", "--json").json["added"] == 2
    assert cli("status", "--json").json["labelled"] == 0
    for labels_added in (2, 0):
        report = cli("import", file, "--json").json
        assert (report["added"], report["labels_added"]) == (0, labels_added)
    status = cli("status", "--json").json
    assert (status["posts"], status["combinations"]) == (2, {"NONE": 1, "POS": 1})
    assert exported(cli)[0]["aspects"] == [
        {"start": 2, "end": 7, "text": "Paris", "sentiment": "POS"}
    ]


def test_a_post_labelled_twice_in_a_file_is_disputed(cli, tmp_path):
    file = write_jsonl(tmp_path / "a.jsonl", [record("[Paris+]"), record("[Paris-]")])
    assert [cli("import", file, "--json").json["labels_added"] for _ in range(2)] == [2, 0]
    assert [each["aspects"] for each in exported(cli, "--all")] == [None, None]


@pytest.mark.parametrize(
    "bad", [{"text": "a", "split": "holdout"}, {"id": "pool-0", "text": "another text"}]
)
def test_a_bad_row_imports_nothing(cli, tmp_path, bad):
    good = write_jsonl(tmp_path / "good.jsonl", LABELLED)
    result = cli("import", good, write_jsonl(tmp_path / "bad.jsonl", [*pool(1200), bad]))
    assert result.code == 1
    assert "bad.jsonl, row 1201" in result.err
    assert cli("status", "--json").json["posts"] == 0


def test_a_missing_picture_is_reported_and_can_be_attached_later(cli, project, tmp_path):
    file = write_jsonl(tmp_path / "a.jsonl", [{"text": "a", "image": "a.png"}, {"text": "b"}])
    result = cli("import", file, "--json")
    assert (result.json["added"], result.json["missing_pictures"]) == (2, 1)
    assert "a.png" in result.err

    (tmp_path / "pictures").mkdir()
    Image.new("RGB", (8, 8)).save(tmp_path / "pictures" / "a.png")
    (tmp_path / "captions.json").write_text('{"a.png": "a black square"}')
    options = ["--images", tmp_path / "pictures", "--captions", tmp_path / "captions.json"]
    assert cli("import", file, *options, "--json").json["missing_pictures"] == 0
    first = project.posts()[0]
    assert (first.picture_path, first.caption) == (
        str(tmp_path / "pictures/a.png"),
        "a black square",
    )


def test_a_role_is_permanent(cli, tmp_path):
    file = write_jsonl(tmp_path / "a.jsonl", LABELLED)
    cli("import", file, "--split", "test")
    assert cli("import", file, "--split", "train", "--json").json["roles_kept"] == len(LABELLED)
    assert {each["split"] for each in exported(cli)} == {"test"}


def test_columns_that_were_not_read_are_named(cli, tmp_path):
    (tmp_path / "a.csv").write_text("text,sentiment\nLoved Paris,POS\n")
    assert "not read: sentiment" in cli("import", tmp_path / "a.csv").err


def test_export_adds_the_unlabelled_on_request(cli, tmp_path):
    cli("import", write_jsonl(tmp_path / "a.jsonl", LABELLED + pool(3)))
    assert len(exported(cli)) == len(LABELLED)
    assert [each["aspects"] for each in exported(cli, "--all")[-3:]] == [None] * 3
    cli("export", "-o", tmp_path / "out.csv")
    report = cli("import", tmp_path / "out.csv", "--json").json
    assert (report["already_there"], report["labels_added"]) == (len(LABELLED), 0)


def test_a_failed_export_leaves_the_old_file(cli, tmp_path):
    (tmp_path / "out.jsonl").write_text("precious")
    assert "sample --per-combo" in cli("export", "--set", "train", "-o", tmp_path / "out.jsonl").err
    assert (tmp_path / "out.jsonl").read_text() == "precious"


@pytest.mark.parametrize("preset", TABLE_1)
def test_a_preset_draws_the_papers_counts(cli, tmp_path, preset):
    cli("import", write_jsonl(tmp_path / "a.jsonl", of_every_combination(100)))

    def draw(seed):
        cli("sample", "--per-combo", preset, "--seed", seed)
        return exported(cli, "--set", "train")

    drawn = draw(1)
    assert Counter(map(combination_of, drawn)) == TABLE_1[preset]
    assert {each["split"] for each in drawn} == {"train"}
    assert draw(2) != drawn
    assert draw(1) == drawn


def test_the_dev_set_comes_from_dev_posts(cli, tmp_path):
    cli("import", write_jsonl(tmp_path / "a.jsonl", of_every_combination(40)))
    cli("sample", "--per-combo", "2", "--with-dev")
    assert Counter(each["split"] for each in exported(cli, "--set", "dev")) == {"dev": 14}


def test_a_bare_quota_is_about_140_posts(cli, tmp_path):
    assert "give the quota" in cli("sample", "--per-combo").err
    cli("import", write_jsonl(tmp_path / "a.jsonl", of_every_combination(40)), "--split", "train")
    assert set(cli("sample", "--per-combo", "--json").json["train"]["counts"].values()) == {20}


def test_a_short_quota_is_reported_and_topped_up_by_later_labels(cli, tmp_path):
    cli("import", write_jsonl(tmp_path / "a.jsonl", LABELLED), "--split", "train")
    result = cli("sample", "--per-combo", "POS=2,NEG+NEU=1", "--json")
    assert result.json["train"]["short"] == {"NEG+NEU": 1}
    assert "short of 1 NEG+NEU" in result.err

    later = [record("[a-] [b=]", id="wanted"), record("[c-] [d=]"), record("[e+]")]
    cli("import", write_jsonl(tmp_path / "b.jsonl", later), "--split", "train")
    members = {each["id"] for each in exported(cli, "--set", "train")}
    assert members == {*result.json["train"]["posts"], "wanted"}


def test_text_cannot_steer_the_terminal(cli, tmp_path):
    cli("import", write_jsonl(tmp_path / "a.jsonl", [{"text": "\x1b[2Jhello [bold]\nthere"}]))
    out = cli("sample", "--size", "1").out
    assert "\x1b" not in out
    assert "hello [bold] there" in out


def test_the_demo_is_whole(project):
    report = project.import_files(DEMO_POSTS)
    assert (report.added, report.missing_pictures) == (108, 0)
    status = project.status()
    assert status.new_labels >= Settings().loop.retrain_every
    assert len(status.combinations) == 8


def test_export_writes_through_a_link_or_a_pipe(project, tmp_path):
    project.import_files(write_jsonl(tmp_path / "a.jsonl", LABELLED[:1]))
    (tmp_path / "link").symlink_to(tmp_path / "target")
    project.export(tmp_path / "link")
    os.mkfifo(tmp_path / "pipe")
    with os.fdopen(os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)) as pipe:
        project.export(tmp_path / "pipe")
        assert pipe.read() == (tmp_path / "target").read_text() != ""
