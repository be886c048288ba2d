"""retrain, predict, evaluate, models and the queue under a model."""

import json

import pytest
from PIL import Image
from support import LABELLED, PLACES, pool, record, write_jsonl

from labeler import LabelerError, Project
from labeler.backends.vision import ImageEncoder
from labeler.core.progress import silent
from labeler.models.retrain import retrain
from labeler.models.versions import due_recipe
from labeler.pictures.decode import open_picture
from labeler.workspace import Workspace

DEV = [record(f"we love [{place}+] we", split="dev") for place in PLACES]


@pytest.fixture
def barely_training(monkeypatch):
    monkeypatch.setenv("LABELER_TRAINING__EPOCHS", "1")
    monkeypatch.setenv("LABELER_TRAINING__LEARNING_RATE", "1e-9")


@pytest.mark.parametrize(
    ("command", "remedy"),
    [
        (["retrain"], "no train labels"),
        (["evaluate"], "No dev post is labelled"),
        (["sync"], "labeler connect"),
    ],
)
def test_a_command_that_comes_too_early_says_what_to_do(cli, command, remedy):
    result = cli(*command)
    assert (result.code, remedy in result.err) == (1, True)


def test_predict_keeps_the_order_and_imports_nothing(cli, trained, tmp_path):
    texts = ["we hate Oslo", "good morning", "we love New York"]
    result = cli("predict", write_jsonl(tmp_path / "a.jsonl", [{"text": x} for x in texts]))
    first, second, third = map(json.loads, result.out.splitlines())
    [aspect] = first["aspects"]
    assert (aspect["start"], aspect["end"], aspect["text"], aspect["sentiment"]) == (
        8,
        12,
        "Oslo",
        "NEG",
    )
    _, runner_up, best = sorted(aspect["probabilities"].values())
    assert first["delta"] == pytest.approx(best - runner_up, abs=1e-5)
    assert (second["aspects"], second["delta"]) == ([], None)
    assert third["aspects"][0]["text"] == "New York"
    assert trained.status().posts == len(LABELLED)


def test_evaluate_says_when_the_model_has_seen_the_posts(cli, trained, tmp_path):
    wrong = record("we love [Rome-]")
    file = write_jsonl(tmp_path / "a.jsonl", [*LABELLED[:3], wrong, {"text": "unlabelled"}])
    result = cli("evaluate", file, "--json").json
    assert (result["posts"], result["f1"], result["span_f1"]) == (4, 75.0, 100.0)
    assert (result["unlabelled"], result["seen_in_training"]) == (1, 4)


@pytest.mark.usefixtures("barely_training")
def test_retrain_takes_the_set_and_never_dev_or_test(cli, trained, tmp_path):
    cli("import", write_jsonl(tmp_path / "a.jsonl", [*DEV, record("[Bonn+]", split="test")]))
    cli("sample", "--per-combo", "POS=3,NEG=2")
    report = cli("retrain", "--json").json
    assert (report["model"]["labels"], report["left_out"]) == (5, len(LABELLED) - 5)
    assert cli("retrain", "--all", "--json").json["model"]["labels"] == len(LABELLED)


@pytest.mark.usefixtures("barely_training")
def test_a_worse_model_does_not_serve_unless_chosen(cli, trained, tmp_path):
    cli("import", write_jsonl(tmp_path / "dev.jsonl", DEV))
    assert "gmp-1 keeps serving" in cli("retrain").out
    assert [each["active"] for each in cli("models", "--json").json] == [True, False]
    good = cli("evaluate", "--json").json["f1"]
    cli("models", "use", "2")
    assert cli("evaluate", "--json").json["f1"] == trained.models()[1].dev_scores.f1 < good
    assert "no model 9" in cli("models", "use", "9").err


def test_an_equal_model_serves(trained, tmp_path):
    trained.import_files(write_jsonl(tmp_path / "dev.jsonl", DEV))
    report = trained.retrain()
    assert (report.model.active, report.model.dev_scores) == (True, report.rival_scores)


@pytest.mark.usefixtures("barely_training")
def test_without_dev_posts_the_newer_model_serves_unmeasured(cli, trained):
    cli("retrain")
    assert "gmp-2, from 28 labels, unmeasured" in cli("status").out


@pytest.mark.usefixtures("barely_training")
def test_a_damaged_model_is_named_and_replaced(cli, trained, tmp_path):
    cli("import", write_jsonl(tmp_path / "dev.jsonl", DEV))
    (trained.folder / "models" / "gmp-1" / "gmp.safetensors").write_bytes(b"broken")
    assert "Cannot load the model" in cli("evaluate").err
    assert cli("retrain", "--json").json["model"]["active"]


def test_a_quick_retrain_learns_new_labels_and_keeps_the_old(cli, trained, tmp_path, monkeypatch):
    monkeypatch.setenv("LABELER_TRAINING__BATCH_SIZE", "2")
    new = [record(f"nothing today [{x}-] {y}") for x in PLACES for y in ("", "we", "off")]
    file = write_jsonl(tmp_path / "new.jsonl", new)
    before = trained.evaluate(file).scores.f1
    cli("import", file, "--split", "train")
    model = cli("retrain", "--quick", "--json").json["model"]
    assert (model["recipe"], model["settings"]["continued_from"]) == ("quick", "gmp-1")
    assert trained.evaluate(file).scores.f1 > max(before, 90)
    assert trained.evaluate(write_jsonl(tmp_path / "old.jsonl", LABELLED)).scores.f1 > 90


@pytest.mark.usefixtures("barely_training")
def test_the_loop_retrains_in_full_each_time_that_the_labels_double(project, tmp_path):
    recipes = []
    for count in (6, 9, 11, 12, 20):
        project.import_files(write_jsonl(tmp_path / "a.jsonl", LABELLED[:count]), split="train")
        is_quick = due_recipe(Workspace(project.folder)) == "quick"
        recipes.append(project.retrain(quick=is_quick).model.recipe)
    assert recipes == ["full", "quick", "quick", "full", "quick"]


def test_the_papers_recipe_has_its_own_length_and_no_teachers(project, tmp_path, monkeypatch):
    monkeypatch.setenv("LABELER_TEACHERS__SENTIMENT", str(tmp_path))
    monkeypatch.setenv("LABELER_TEACHERS__ENTITY_TAGGER", str(tmp_path))
    project.import_files(write_jsonl(tmp_path / "a.jsonl", LABELLED[:5] + pool(9)), split="train")
    project.import_files(write_jsonl(tmp_path / "dev.jsonl", DEV))
    totals = {}
    with Project(project.folder, progress=lambda x, _, total: totals.update({x: total})) as opened:
        model = opened.retrain(recipe="paper").model
        with pytest.raises(LabelerError, match="--quick or --recipe"):
            opened.retrain(recipe="paper", quick=True)
    assert (totals["Training"], model.recipe) == (70 * 2, "paper")
    assert json.loads((project.folder / "models/gmp-1/gmp.json").read_text())["encodes_prompt"]


def test_training_ends_at_max_steps(trained, monkeypatch):
    monkeypatch.setenv("LABELER_TRAINING__MAX_STEPS", "3")
    totals = {}
    with Project(trained.folder, progress=lambda x, _, total: totals.update({x: total})) as opened:
        opened.retrain()
    assert totals["Training"] == 3


def test_probabilities_are_calibrated_on_dev(trained, tmp_path):
    doubtful = [record(f"we love [{x}+] we") for x in PLACES]
    doubtful += [record(f"we love [{x}-] off") for x in PLACES]
    file = write_jsonl(tmp_path / "dev.jsonl", doubtful)
    before = [found.delta for _, found in trained.predict(file)]
    trained.import_files(file, split="dev")
    assert trained.retrain().model.active
    assert sum(found.delta for _, found in trained.predict(file)) < 0.9 * sum(before)


def test_an_interrupted_retrain_changes_nothing(trained):
    def interrupt(activity, done, total):
        if done == 3:
            raise KeyboardInterrupt

    before = trained.status()
    with Project(trained.folder, progress=interrupt) as project, pytest.raises(KeyboardInterrupt):
        project.retrain()
    assert trained.status() == before


def test_a_retrain_that_diverges_makes_no_model(trained, monkeypatch):
    monkeypatch.setenv("LABELER_TRAINING__LEARNING_RATE", "1e20")
    with pytest.raises(LabelerError, match=r"training\.learning_rate"):
        trained.retrain()
    assert len(trained.models()) == 1


@pytest.mark.usefixtures("barely_training")
def test_only_the_loops_old_models_lose_their_weights(trained, monkeypatch):
    monkeypatch.setenv("LABELER_LOOP__KEEP_MODELS", "1")
    for _ in range(2):
        retrain(Workspace(trained.folder), use_all=True, by_loop=True, progress=silent)
    assert sorted(each.name for each in (trained.folder / "models").iterdir()) == ["gmp-1", "gmp-3"]
    with pytest.raises(LabelerError, match="removed"):
        trained.use_model(2)


def test_the_queue_is_hard_posts_first_until_a_quota_is_open(cli, trained, tmp_path, monkeypatch):
    cli("import", write_jsonl(tmp_path / "pool.jsonl", pool(30)))

    def queue():
        return cli("sample", "--size", "30", "--json").json

    guided = queue()
    deltas = [each["delta"] for each in guided if each["delta"] is not None]
    assert len(deltas) > 20
    assert sum(deltas[:10]) < sum(deltas[-10:])

    predicted = {x.id: y.combination for x, y in trained.predict(tmp_path / "pool.jsonl")}
    wanted = next(x for x in ("NEG", "NEG+POS") if x != predicted[guided[0]["id"]])
    cli("sample", "--per-combo", f"{wanted}=7")  # six are labelled
    first = queue()[0]
    assert predicted[first["id"]] == wanted
    assert f"{wanted} quota" in first["reason"]

    monkeypatch.setenv("LABELER_QUEUE__ORDER", "delta")
    assert [each["delta"] for each in queue()][: len(deltas)] == sorted(deltas)


def test_pictures_decide_labels_and_are_encoded_once(project, tmp_path, monkeypatch):
    for colour in ("red", "blue"):
        Image.new("RGB", (40, 40), colour).save(tmp_path / f"{colour}.png")
    (tmp_path / "broken.png").write_text("not a picture")
    rows = [
        record(f"off to [{place}{mark}]", image=f"{colour}.png")
        for place in PLACES * 2
        for colour, mark in (("red", "-"), ("blue", "+"))
    ]
    rows = [row | {"id": index} for index, row in enumerate(rows)]
    file = write_jsonl(tmp_path / "a.jsonl", [*rows, record("good night", image="broken.png")])
    project.import_files(file, split="train")

    encoded, encode = [], ImageEncoder.encode
    monkeypatch.setattr(ImageEncoder, "encode", lambda x, y: encoded.extend(y) or encode(x, y))
    project.retrain()
    assert project.evaluate(file).scores.f1 == 100
    assert len([path for path in encoded if "broken" not in path]) == 2


def test_a_picture_is_turned_upright_and_put_on_white(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6  # orientation: on its side
    Image.new("RGBA", (40, 20), (0, 0, 0, 0)).save(tmp_path / "a.png", exif=exif)
    picture = open_picture(str(tmp_path / "a.png"), 100)
    assert (picture.size, picture.getpixel((0, 0))) == ((20, 40), (255, 255, 255))
