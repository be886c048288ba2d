"""The store, on SQLite and on PostgreSQL."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.command import upgrade
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import create_engine, func, select, text
from support import LABELLED, pool, studio_task, write_jsonl

from labeler import Aspect, LabelerError, Post, Project, Role, Sentiment
from labeler.store import labels, posts, tables
from labeler.store.database import SCHEMA_REVISION, Database, database_url
from labeler.store.labels import Revision, Status
from labeler.store.merge import merge_posts

ROOT = Path(__file__).parents[2]
GOOD, BAD = (Aspect(0, 5, Sentiment.POS),), (Aspect(0, 5, Sentiment.NEG),)


@pytest.fixture
def database(url):
    with closing(Database(url)) as opened:
        yield opened


@pytest.mark.parametrize("is_migrated", [True, False])
def test_the_migrations_and_a_new_database_agree_with_the_tables(url, is_migrated):
    if is_migrated:
        with (engine := create_engine(url)).begin() as connection:
            config = Config(attributes={"connection": connection})
            config.set_main_option("script_location", "labeler.migrations:.")
            upgrade(config, "head")
        engine.dispose()
    with closing(Database(url)) as database, database.read() as connection:
        context = MigrationContext.configure(connection, opts={"compare_type": True})
        assert compare_metadata(context, tables.metadata) == []
        assert context.get_current_revision() == SCHEMA_REVISION
        [teachers] = connection.execute(tables.models.select())
        assert (teachers.version, teachers.active, teachers.revision_ids) == (0, False, [])


def test_the_known_revision_is_the_newest():
    assert ScriptDirectory(ROOT / "migrations").get_current_head() == SCHEMA_REVISION


def test_alembics_command_line_makes_the_same_database(tmp_path):
    command = [sys.executable, "-m", "alembic", "upgrade", "head"]
    subprocess.run(command, cwd=ROOT, env=os.environ | {"LABELER_PROJECT": tmp_path}, check=True)
    engine = create_engine(database_url(tmp_path, ""))
    with engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), tables.metadata) == []
        assert connection.scalar(text("PRAGMA journal_mode")) == "wal"
    engine.dispose()


def test_a_newer_database_is_refused(database, url):
    with database.write() as connection:
        connection.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(LabelerError, match="newer labeler"):
        Database(url)


def test_the_newest_standing_label_is_in_force_and_history_stays(database):
    def after(source, status, aspects=()):
        labels.add_revisions(connection, [Revision("p", source, status, aspects)])
        return posts.posts_by_id(connection, ["p"])["p"].aspects

    with database.write() as connection:
        merge_posts(connection, [Post("p", "Paris")])
        assert after("first", Status.LABEL, GOOD) == GOOD
        assert after("second", Status.LABEL, BAD) == BAD
        assert after("third", Status.INVALID) == BAD
        assert after("second", Status.WITHDRAWN) == GOOD
        assert after("first", Status.WITHDRAWN) is None
        assert labels.count_set_aside(connection) == {Status.INVALID: 1}
        assert connection.scalar(select(func.count()).select_from(tables.label_revisions)) == 5


def test_a_retweet_takes_its_originals_role(database):
    with database.write() as connection:
        merge_posts(connection, [Post("a", "Paris is fine", role=Role.TEST)])
        [(retweet, is_new)] = merge_posts(connection, [Post("b", "RT @x: Paris is fine")])
    assert (retweet.role, is_new) == (Role.TEST, True)


def test_a_copy_of_a_held_out_post_is_not_trained_on(database):
    given = [
        Post("test", "Paris is fine", role=Role.TEST),
        Post("copy", "PARIS is fine!", role=Role.TRAIN),
        Post("other", "Paris is far", role=Role.TRAIN),
    ]
    with database.write() as connection:
        merge_posts(connection, given)
        labels.add_revisions(connection, [Revision(x.id, "s", Status.LABEL, GOOD) for x in given])
        assert [x.post_id for x in posts.labelled_posts(connection, Role.TRAIN)] == ["other"]


def test_a_train_post_that_comes_again_as_test_is_not_trained_on(database):
    with database.write() as connection:
        merge_posts(connection, [Post("p", "Paris", role=Role.TRAIN)])
        labels.add_revisions(connection, [Revision("p", "s", Status.LABEL, GOOD)])
        assert posts.count_labelled(connection, Role.TRAIN) == 1
        [(stored, _)] = merge_posts(connection, [Post("p", "Paris", role=Role.TEST)])
        assert (stored.role, posts.count_labelled(connection, Role.TRAIN)) == (Role.TEST, 0)


def test_a_post_without_an_id_finds_the_one_with_its_text_and_picture(database):
    with database.write() as connection:
        merge_posts(connection, [Post("p", "Paris", "a.jpg")])
        merged = merge_posts(connection, [Post("", "Paris", "a.jpg"), Post("", "Paris", "b.jpg")])
    assert [(stored.id == "p", is_new) for stored, is_new in merged] == [
        (True, False),
        (False, True),
    ]


def test_writers_take_turns(database):
    def add(_):
        with database.write() as connection:
            return merge_posts(connection, [Post("", "the same post")])[0][1]

    with ThreadPoolExecutor(4) as threads:
        assert sum(threads.map(add, range(20))) == 1


def test_a_project_runs_on_either_database(url, tmp_path, tiny_variables, endpoint):
    with Project(tmp_path / "project") as project:
        project.init(database=url.render_as_string(hide_password=False))
        project.import_files(write_jsonl(tmp_path / "a.jsonl", LABELLED + pool(9)), split="train")
        project.sample_per_combo("POS=2,NEG=2")
        assert project.retrain().model.labels == 4
        assert len(project.next_posts(20)) == 9
        assert project.generate_contexts().generated == len(endpoint.requests) > 0
        disputed = studio_task("Oslo", ("a", "[Oslo+]"), ("b", "[Oslo-]"), likes=3)
        project.import_files(write_jsonl(tmp_path / "b.jsonl", [disputed]))
        assert len(project.review(size=0)) == project.status().in_review == 1
        assert project.report(tmp_path / "report.html").hardest
        assert project.prepare_pictures(everything=True).posts == 0
        assert (project.status().unscored, project.export(tmp_path / "out.csv")) == (
            0,
            len(LABELLED),
        )
    assert not (project.folder / "labeler.db").exists()
