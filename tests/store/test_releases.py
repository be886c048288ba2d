"""What earlier releases stored still opens. Each folder of `releases/` was made by that release."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from alembic import command
from alembic.config import Config
from sqlalchemy import MetaData, create_engine, func, select
from support import record, write_jsonl

from labeler import LabelerError, Project
from labeler.core.posts import content_key, digest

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


@pytest.mark.parametrize("old", RELEASES[:3], indirect=True, ids=lambda path: path.name)
def test_a_database_is_backed_up_as_it_was_before_its_upgrade(old):
    old.status()
    [backup] = old.folder.glob("labeler.db.*.backup")
    # Both through this SQLite, since its releases write a float with different digits.
    with closing(sqlite3.connect(backup)) as copy, closing(sqlite3.connect(":memory:")) as then:
        then.executescript((old.folder / "labeler.sql").read_text("utf-8"))
        assert [*copy.iterdump()] == [*then.iterdump()]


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
            own = stored.get("raw_probabilities", stored["probabilities"])
            assert new.probabilities == pytest.approx(own, abs=0.03)


def test_a_quick_retrain_continues_from_it(old):
    before = (found := old.evaluate()).raw_scores or found.scores  # a fusion is one model's
    model = old.retrain(quick=True).model
    assert model.settings["continued_from"] == "gmp-1"
    assert old.evaluate().scores.f1 >= before.f1 > 0


@pytest.mark.parametrize("old", RELEASES[2:3], indirect=True, ids=lambda path: path.name)
def test_contexts_the_fusion_the_dispute_and_its_review_are_whole(old, tmp_path, monkeypatch):
    monkeypatch.setenv("LABELER_CONTEXT__SCORER", "model")  # the default when it was tuned
    old.close()
    old.export_contexts(tmp_path / "now.jsonl")
    assert (tmp_path / "now.jsonl").read_text() == (old.folder / "contexts.jsonl").read_text()
    assert old.evaluate(generate_contexts=True).fused == 26
    assert (old.status().unsettled, old.status().in_review) == (1, 1)


@pytest.mark.parametrize("old", RELEASES[3:], indirect=True, ids=lambda path: path.name)
def test_the_imports_what_they_set_aside_and_the_named_set_are_whole(old, tmp_path):
    assert [each.is_undone for each in old.imports()] == [False] * 4 + [True]
    assert [each.place for each in old.problems()] == ["pool.jsonl, row 13"]
    assert old.export(tmp_path / "set.jsonl", few_shot="train", set_name="first") == 24
    assert not old.posts(["undone", "pool-11"])


@pytest.mark.integration
@pytest.mark.parametrize("url", ["postgresql"], indirect=True)
def test_each_release_opens_whole_on_postgresql(old, url, tmp_path, monkeypatch):
    source, target = create_engine(f"sqlite:///{old.folder / 'labeler.db'}"), create_engine(url)
    with source.connect() as sqlite, target.begin() as postgres:
        (tables := MetaData()).reflect(sqlite)
        config = Config(attributes={"connection": postgres})
        config.set_main_option("script_location", "labeler.migrations:.")
        command.upgrade(config, sqlite.scalar(select(version := tables.tables["alembic_version"])))
        postgres.execute(tables.tables["models"].delete())  # a migration adds the teachers
        for table in (each for each in tables.sorted_tables if each is not version):
            for row in sqlite.execute(select(table)).mappings():
                postgres.execute(table.insert(), {x: y for x, y in row.items() if y is not None})
        last = postgres.scalar(select(func.max(tables.tables["posts"].c.position)))
        postgres.execute(select(func.setval("posts_position_seq", last)))
    source.dispose(), target.dispose()
    monkeypatch.setenv("LABELER_DATABASE", url.render_as_string(hide_password=False))
    test_posts_labels_and_the_set_are_whole(old, tmp_path)
    report = old.import_files(
        old.folder / "export.jsonl", write_jsonl(tmp_path / "new.jsonl", [record("[Bern+]")])
    )
    assert (report.added, report.labels_added) == (1, 1)


def stored_by_0_3_0(project, text, role, old_key, extra=None, labels=()):
    """Add a post with no id as 0.3.0 did. `labels` are (source, annotator, sentiment)."""
    key = content_key(text, None)
    with closing(sqlite3.connect(project.folder / "labeler.db")) as database, database:
        run = database.execute
        run(
            "INSERT OR IGNORE INTO text_groups VALUES (?, ?, ?)",
            (digest(old_key), role, role != "train"),
        )
        post = key, text, role, key, digest(old_key), extra and json.dumps(extra)
        run("INSERT INTO posts VALUES (NULL, ?, ?, NULL, NULL, NULL, ?, ?, ?, NULL, ?)", post)
        for source, annotator, sentiment in labels:
            number = run(
                "INSERT INTO label_revisions"
                " (post_id, source, status, aspects, annotator, created_at)"
                " VALUES (?, ?, 'label', ?, ?, '2027-01-01 10:00:00')",
                (key, source, json.dumps([[0, 4, sentiment]]), annotator),
            ).lastrowid
            run("REPLACE INTO current_labels VALUES (?, ?, ?)", (key, number, sentiment))
    return key


only_0_3_0 = pytest.mark.parametrize("old", RELEASES[2:3], indirect=True, ids=lambda x: x.name)


@only_0_3_0
def test_importing_an_old_file_again_adds_the_rows_that_were_dropped(old, tmp_path):
    corrected = ("import:1", None, "NEG"), ("studio:1:1:1", "ann", "NEU")
    key = stored_by_0_3_0(old, "Soup", "train", "soup", {"store": "Madrid", "note": "n"}, corrected)
    rows = [record("[Soup-]", store="Berlin", note="n"), record("[Soup-]", store="Madrid")]
    file = write_jsonl(tmp_path / "a.jsonl", rows)
    assert [old.import_files(file).added for _ in range(2)] == [1, 0]
    soups = [(x.id == key, x.extra["store"], x.sentiment) for x in old.posts() if x.text == "Soup"]
    assert soups == [(True, "Madrid", "NEU"), (False, "Berlin", "NEU")]


@only_0_3_0
def test_texts_are_grouped_anew_and_keep_their_roles(old, tmp_path):
    ids = [
        stored_by_0_3_0(old, "Ajax 😍", "dev", "ajax"),
        stored_by_0_3_0(old, "Ajax 😡", "train", "ajax"),
        stored_by_0_3_0(old, "a b c d e f", "test", "a b c d e f"),
        stored_by_0_3_0(old, "a b c d e f g", "train", "a b c d e f g"),
    ]
    assert [post.role for post in old.posts(ids)] == ["dev", "train", "test", "test"]
    retweets = [{"id": f"rt{x}", "text": f"RT @sam: Ajax {x}"} for x in "😍😡"]
    old.import_files(write_jsonl(tmp_path / "a.jsonl", retweets))
    assert [post.role for post in old.posts(["rt😍", "rt😡"])] == ["dev", "train"]


@only_0_3_0
def test_a_moved_project_finds_its_picture_and_refuses_another_task(old, monkeypatch):
    assert Path(old.posts(["pictured"])[0].picture_path).is_relative_to(old.folder / "pictures")
    old.close()
    monkeypatch.setenv("LABELER_TASK", "sentence")
    with pytest.raises(LabelerError, match="do not fit the task sentence"):
        old.status()
