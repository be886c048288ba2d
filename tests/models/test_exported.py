"""Exporting a model, and using it without its project."""

import json
import os
import shutil
import subprocess
import sys
from itertools import count, islice
from pathlib import Path

import pytest
from PIL import Image
from support import LABELLED, PLACES, SENTENCES, record, write_jsonl

import labeler
from labeler import LabelerError, Post, Project, Span

TEXTS = ["we hate Oslo", "good morning", "love Rome but hate Leeds"]


@pytest.fixture(scope="module")
def exported(trained_folder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("exported") / "model"
    with Project(trained_folder) as project:
        assert project.export_model(folder) == "gmp-1"
    return folder


@pytest.fixture(scope="module")
def pictured(tmp_path_factory, tiny_settings):
    """A folder with a project in which red pictures mean NEG and blue ones POS, and its export."""
    folder = tmp_path_factory.mktemp("pictured")
    rows = []
    for colour, mark in (("red", "-"), ("blue", "+")):
        Image.new("RGB", (40, 40), colour).save(folder / f"{colour}.png")
        rows += [record(f"off to [{place}{mark}]", image=f"{colour}.png") for place in PLACES * 2]
    without_teachers = tiny_settings.replace("[teachers]", "[teachers]\nenabled = false")
    (folder / "labeler.toml").write_text(without_teachers)
    with Project(folder) as project:
        rows = [row | {"id": index} for index, row in enumerate(rows)]
        project.import_files(write_jsonl(folder / "a.jsonl", rows), split="train")
        project.retrain()
        project.export_model(folder / "exported")
    return folder


COLOURED = [Post(colour, "off to Oslo", image=f"{colour}.png") for colour in ("red", "blue")]


def sentiments(pairs):
    return [aspect.sentiment for _, found in pairs for aspect in found.aspects]


def test_the_folder_has_a_card_and_no_posts_or_paths(cli, trained, tmp_path, tiny_models):
    (trained.folder / "models/gmp-1/gmp.safetensors").chmod(0o600)  # as 0.3.0 saved it
    folder, umask = tmp_path / "a" / "b", os.umask(0o022)
    try:
        assert "Exported gmp-1" in cli("models", "export", folder).out
    finally:
        os.umask(umask)
    for file in folder.iterdir():
        assert file.stat().st_mode & 0o777 == 0o644
        for private in (LABELLED[0]["text"], str(tmp_path.parent)):
            assert private.encode() not in file.read_bytes()
    card = (folder / "README.md").read_text()
    for fact in ("28 labelled posts", "| NEU |", "unmeasured", "| `backbone` |", "| `tagger` |"):
        assert fact in card
    assert f"labeler {cli('--version').out.strip()}" in card
    exec(card.split("```")[1].removeprefix("python").replace("path/to/this/folder", str(folder)))
    assert "is in use" in cli("models", "export", folder).err


def test_only_a_gmp_is_exported(cli, project, trained_folder, tmp_path):
    assert "`labeler retrain`" in cli("models", "export", tmp_path / "a").err
    project.close()
    shutil.copytree(trained_folder, project.folder, dirs_exist_ok=True)
    assert "--model gmp-1" in cli("models", "export", tmp_path / "a", "--model", "teachers").err
    (project.folder / "models/gmp-1/gmp.safetensors").write_bytes(b"broken")
    assert cli("models", "export", tmp_path / "a").code == 1
    assert [*tmp_path.iterdir()] == [project.folder]


def test_it_answers_as_in_its_project_without_torch_or_a_database(trained, exported, tmp_path):
    script = (
        "import sys, labeler; print(list(labeler.load(sys.argv[1]).predict(sys.argv[2:])));"
        "assert not {'torch', 'transformers', 'sqlalchemy', 'httpx'} & sys.modules.keys()"
    )
    command = [sys.executable, "-c", script, exported, *TEXTS]
    printed = subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, text=True)
    assert printed.stdout.strip() == str(own := [*trained.predict(TEXTS)])
    assert sentiments(own) == ["NEG", "POS", "NEG"]


def test_it_yields_as_it_goes(exported):
    model, asked = labeler.load(exported), count()
    endless = (f"we hate Oslo {next(asked)}" for _ in count())
    assert sentiments(islice(model.predict(endless), 1)) == ["NEG"]
    assert next(asked) == 1
    assert sentiments(model.predict("we love Oslo")) == ["POS"]
    assert [found.aspects for _, found in model.predict(["", " "])] == [(), ()]


@pytest.mark.parametrize(
    ("item", "cause"),
    [(float("nan"), "Give a string"), ("a \ud83d", "half an emoji"), ("a" * 100_001, "Split it")],
    ids=["gap", "broken", "long"],
)
def test_what_is_no_text_is_named(exported, item, cause):
    with pytest.raises(LabelerError, match=f"Item 1 .*{cause}"):
        list(labeler.load(exported).predict(["fine", item]))


@pytest.mark.parametrize("name", ["labeler.json", "gmp.json", "gmp.safetensors", "tokenizer.json"])
def test_a_damaged_folder_is_refused(exported, tmp_path, name):
    folder = shutil.copytree(exported, tmp_path / "copy")
    (folder / name).write_text("version https://git-lfs.github.com/spec/v1")
    with pytest.raises(LabelerError, match="Copy the whole folder again"):
        labeler.load(folder)


def test_commands_take_a_version_or_a_folder(cli, trained, exported, tmp_path):
    file = write_jsonl(tmp_path / "a.jsonl", LABELLED[::5])
    served, scores = cli("predict", file).out, cli("evaluate", file, "--json").json
    cli("models", "use", "teachers")
    assert cli("predict", file, "--model", "1").out == served
    assert cli("evaluate", file, "--model", "gmp-1", "--json").json == scores
    assert "no model 2" in cli("predict", file, "--model", "2").err
    assert "is not a folder" in cli("predict", file, "--model", tmp_path / "gone").err
    trained.close()
    shutil.rmtree(trained.folder)
    assert cli("predict", file, "--model", exported).out == served
    assert cli("evaluate", file, "--model", exported, "--json").json["f1"] == scores["f1"] > 0
    assert not trained.folder.exists()


def test_pictures_are_read_from_python_and_travel_with_the_model(pictured, tiny_models, caplog):
    with Project(pictured) as project:
        own = [*project.predict(COLOURED, images=pictured)]
    assert sentiments(own) == ["NEG", "POS"]
    model = labeler.load(pictured / "exported")
    assert tiny_models.image_encoder not in (model.folder / "gmp.json").read_text()
    assert [*model.predict(COLOURED, images=pictured)] == own


def test_a_picture_that_is_not_found_is_reported(pictured, monkeypatch):
    said = []
    monkeypatch.setattr("logging.Logger.warning", lambda _, text, *x: said.append(text % x))
    linked = Post("", "off to Oslo", image="https://example.com/a.png")
    list(labeler.load(pictured / "exported").predict([COLOURED[0], linked]))
    assert "without the picture red.png" in said[0]
    assert "follows no links" in said[1]


@pytest.mark.parametrize("quick", [[], ["--quick"]], ids=["full", "quick"])
def test_a_retrain_starts_from_a_folder_and_then_does_without_it(
    cli, project, pictured, tmp_path, monkeypatch, quick
):
    monkeypatch.setenv("LABELER_TRAINING__EPOCHS", "1")
    monkeypatch.setenv("LABELER_TRAINING__LEARNING_RATE", "1e-9")
    monkeypatch.setenv("LABELER_TEACHERS__ENABLED", "false")
    start = shutil.copytree(pictured / "exported", tmp_path / "start")
    cli("import", write_jsonl(tmp_path / "a.jsonl", LABELLED[:3]), "--split", "train")
    model = cli("retrain", "--from", start, "--json", *quick).json["model"]
    assert model["settings"]["continued_from"] == "exported gmp-1"
    shutil.rmtree(start)
    project.use_model(1)
    assert sentiments(project.predict(COLOURED, images=pictured)) == ["NEG", "POS"]
    project.export_model(start)
    sources = json.loads((start / "labeler.json").read_text())["sources"]
    assert [each["name"] for each in sources] == ["backbone", "image_encoder"]


def test_a_model_of_another_task_is_no_start(cli, exported, tmp_path, monkeypatch):
    monkeypatch.setenv("LABELER_TASK", "sentence")
    cli("import", write_jsonl(tmp_path / "a.jsonl", SENTENCES), "--split", "train")
    assert "holds a jmasa model" in cli("retrain", "--from", exported).err


@pytest.mark.parametrize("task", ["mate", "masc", "sentence"])
def test_each_task_is_exported(project, tmp_path, monkeypatch, task):
    monkeypatch.setenv("LABELER_TASK", task)
    monkeypatch.setenv("LABELER_TRAINING__EPOCHS", "2")
    monkeypatch.setenv("LABELER_TEACHERS__ENABLED", "false")
    rows = SENTENCES if task == "sentence" else LABELLED[:18]
    project.import_files(write_jsonl(tmp_path / "a.jsonl", rows[:12]), split="train")
    project.import_files(write_jsonl(tmp_path / "b.jsonl", rows[12:]), split="dev")
    scores = project.retrain().model.dev_scores
    project.export_model(folder := tmp_path / "model")
    assert f"| 6 | {scores.precision:.1f} |" in (folder / "README.md").read_text()
    assert project.evaluate(model=folder).scores == scores
    model, posts = labeler.load(folder), [Post("", "we hate Oslo", spans=(Span(8, 12),))]
    assert [*model.predict(posts)] == [*project.predict(posts)]
    if task == "masc":
        with pytest.raises(LabelerError, match="spans="):
            list(model.predict(TEXTS))


def test_the_manuals_example_runs(pictured, tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs" / "models.md").read_text("utf-8")
    shutil.copytree(pictured / "exported", tmp_path / "my-model")
    (tmp_path / "pictures").mkdir()
    shutil.copy(pictured / "blue.png", tmp_path / "pictures" / "oslo.jpg")
    monkeypatch.chdir(tmp_path)
    exec(page.split("```python")[1].partition("```")[0], names := {})
    assert sentiments([(names["post"], names["prediction"])]) == ["POS"]
