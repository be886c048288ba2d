"""Retraining on a named few-shot set, and after the scheme has changed."""

import pytest
from support import LABELLED, PLACES, record, write_jsonl

import labeler
from labeler.backends.gmp import calibration, recipes

DEV = [record(f"{x} [{y}+] {x}", id=f"{x} {y}") for x in ("day", "see") for y in PLACES]


@pytest.fixture(autouse=True)
def briefly(monkeypatch):
    monkeypatch.setenv("LABELER_TRAINING__EPOCHS", "1")
    monkeypatch.setenv("LABELER_TEACHERS__ENABLED", "false")


def test_a_set_with_dev_is_trained_and_measured_on_exactly_its_posts(
    cli, trained, tmp_path, monkeypatch
):
    trained.import_files(write_jsonl(tmp_path / "dev.jsonl", DEV), split="dev")
    drawn = trained.sample_per_combo("POS=5", with_dev=True, name="first")
    trained.sample_per_combo("POS=6", with_dev=True, seed=1, name="second")
    given = {}

    def note(module, name, place):
        function = getattr(module, name)

        def noting(*arguments):
            given[name] = {item.post.id for item in arguments[place]}
            return function(*arguments)

        monkeypatch.setattr(module, name, noting)

    note(recipes, "full", 0)
    note(calibration, "calibrate", 1)
    # The serving model knows other labels, so it is no start for this set.
    report = cli("retrain", "--set-name", "first", "--quick", "--json").json
    assert given == {"full": {*drawn.train.members}, "calibrate": {*drawn.dev.members}}
    assert (report["model"]["labels"], report["model"]["dev_scores"]["posts"]) == (5, 5)
    assert report["rival_scores"]["posts"] == 5
    assert "Use first or second" in cli("retrain", "--set-name", "third").err
    assert "that or --set-name" in cli("retrain", "--set-name", "first", "--all").err


def test_a_quick_retrains_counts_agree(cli, trained):
    trained.sample_per_combo("POS=2")
    result, count = cli("retrain", "--quick"), len(LABELLED)
    assert f"Training on {count} labels, {count - 2} of them only through gmp-1." in result.err
    assert f"Trained gmp-2 on {count} labels" in result.out
    assert "leaves out" not in result.out


def test_a_model_follows_a_renaming_and_is_a_start_for_a_larger_scheme(cli, trained, tmp_path):
    def answer():
        [aspect] = cli("predict", file).json["aspects"]
        return aspect["sentiment"], [*aspect["probabilities"]]

    file = write_jsonl(tmp_path / "a.jsonl", [{"text": "we hate Oslo"}])
    cli("models", "export", tmp_path / "old")
    cli("scheme", "rename", "NEG", "bad | <b>")
    assert answer() == ("bad | <b>", ["POS", "NEU", "bad | <b>"])
    assert cli("retrain", "--quick", "--json").json["model"]["recipe"] == "quick"

    assert cli("scheme", "add", "city", "--category").code == 0
    assert "gmp-2 has not learnt city" in cli("predict", file, "--model", "2").err
    result = cli("retrain", "--quick", "--from", tmp_path / "old", "--json")
    assert (result.json["model"]["recipe"], "not learnt city" in result.err) == ("full", True)
    assert answer()[0] == "bad | <b>"

    cli("models", "export", tmp_path / "new")
    assert labeler.load(tmp_path / "new").task.categories == ("city",)
    card = (tmp_path / "new" / "README.md").read_text()
    assert r"| bad \| \<b\> |" in card
    assert "| city |" in card
