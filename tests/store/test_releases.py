"""What earlier releases stored still opens. Each folder of `releases/` was made by that release."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from labeler import LabelerError, Project

RELEASES = sorted((Path(__file__).parents[1] / "releases").iterdir())


@pytest.fixture(params=RELEASES, ids=lambda path: path.name)
def old(request, tmp_path):
    folder = shutil.copytree(request.param, tmp_path / "old")
    with closing(sqlite3.connect(folder / "labeler.db")) as connection:
        connection.executescript((folder / "labeler.sql").read_text("utf-8"))
    with Project(folder) as project:
        yield project


def test_posts_labels_and_the_set_are_whole(old, tmp_path):
    old.export(tmp_path / "now.jsonl", unlabelled=True)
    assert (tmp_path / "now.jsonl").read_text() == (old.folder / "export.jsonl").read_text()
    status = old.status()
    assert (status.serving, status.unscored, len(status.few_shot_set.train.members)) == (
        "gmp-1",
        0,
        24,
    )
    assert status.model.dev_scores.posts == 2
    assert all(pick.delta is not None for pick in old.next_posts(3))


def test_the_database_is_backed_up_as_it_was(old):
    old.status()
    [backup] = old.folder.glob("labeler.db.*.backup")
    with closing(sqlite3.connect(backup)) as connection:
        dump = "\n".join(connection.iterdump()) + "\n"
    assert dump == (old.folder / "labeler.sql").read_text("utf-8")


def test_a_newer_database_is_left_untouched(old):
    old.status()
    old.close()
    with closing(sqlite3.connect(old.folder / "labeler.db")) as connection, connection:
        connection.execute("UPDATE alembic_version SET version_num = '9999'")
    before = (old.folder / "labeler.db").read_bytes()
    with pytest.raises(LabelerError, match="newer labeler"):
        old.status()
    assert (old.folder / "labeler.db").read_bytes() == before


def test_the_model_predicts_as_it_did(old):
    lines = (old.folder / "predictions.jsonl").read_text().splitlines()
    for line, (_, now) in zip(lines, old.predict(old.folder / "export.jsonl"), strict=True):
        then = json.loads(line)["aspects"]
        assert [x.span for x in now.aspects] == [(x["start"], x["end"]) for x in then]
        for new, stored in zip(now.aspects, then, strict=True):
            assert new.probabilities == pytest.approx(stored["probabilities"], abs=0.03)


def test_a_quick_retrain_continues_from_it(old):
    before = (found := old.evaluate()).raw_scores or found.scores  # a fusion is one model's
    model = old.retrain(quick=True).model
    assert model.settings["continued_from"] == "gmp-1"
    assert old.evaluate().scores.f1 >= before.f1 > 0


@pytest.mark.parametrize("old", RELEASES[2:], indirect=True, ids=lambda path: path.name)
def test_contexts_the_fusion_the_dispute_and_its_review_are_whole(old, tmp_path):
    old.export_contexts(tmp_path / "now.jsonl")
    assert (tmp_path / "now.jsonl").read_text() == (old.folder / "contexts.jsonl").read_text()
    assert old.evaluate().fused == 26
    assert (old.status().unsettled, old.status().in_review) == (1, 1)
