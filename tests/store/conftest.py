import io
import json
import os
import shutil
import subprocess
import tempfile
import uuid
from contextlib import ExitStack
from pathlib import Path

import pytest
from sqlalchemy import create_engine, make_url, text
from support import write_jsonl

from labeler import Project
from labeler.store.database import database_url

MARKS = {"POS": "+", "NEU": "=", "NEG": "-", None: "?"}


@pytest.fixture(scope="session")
def postgres_server():
    found = shutil.which("initdb") or max(
        Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=""
    )
    if not found:
        pytest.skip("PostgreSQL is not installed")
    owner = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
    with tempfile.TemporaryDirectory() as folder:
        if owner:
            shutil.chown(folder, owner)

        def run(program, *arguments):
            command = [Path(found).with_name(program), "-D", f"{folder}/data", *arguments]
            subprocess.run(command, check=True, user=owner, cwd=folder, stdout=subprocess.DEVNULL)

        run("initdb", "--auth=trust", "--username=labeler", "--encoding=UTF8", "--no-sync")
        run("pg_ctl", "start", "-l", f"{folder}/log", "-o", f"-k {folder} -c listen_addresses=''")
        yield make_url(f"postgresql://labeler@/postgres?host={folder}")
        run("pg_ctl", "stop", "--mode=immediate")


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.integration)])
def url(request, tmp_path):
    if request.param == "sqlite":
        return database_url(tmp_path, "")
    server, name = request.getfixturevalue("postgres_server"), f"test_{uuid.uuid4().hex}"
    engine = create_engine(server, isolation_level="AUTOCOMMIT")
    with engine.connect() as connection:
        connection.execute(text(f"CREATE DATABASE {name}"))
    engine.dispose()
    return server.set(database=name)


class Desk:
    """A project, with short ways to import rows and to look at the export."""

    def __init__(self, project, folder):
        self.project, self.folder = project, folder

    def add(self, *files, backwards=False, **options):
        """Each file is a list of rows."""
        paths = [write_jsonl(self.folder / f"{n}.jsonl", rows) for n, rows in enumerate(files)]
        return self.project.import_files(*paths[:: -1 if backwards else 1], **options)

    def export(self):
        self.project.export(file := io.StringIO(), unlabelled=True)
        return [json.loads(line) for line in file.getvalue().splitlines()]

    def labels(self):
        """Each row's label, such as "+-", or None."""
        found = (row["aspects"] for row in self.export())
        return [None if x is None else "".join(MARKS[y.get("sentiment")] for y in x) for x in found]

    def problems(self):
        return [each.kind for each in self.project.problems()]


@pytest.fixture
def desk(project, tmp_path, url, monkeypatch):
    """On SQLite, and on PostgreSQL."""
    if url.get_backend_name() != "sqlite":
        monkeypatch.setenv("LABELER_DATABASE", url.render_as_string(hide_password=False))
    return Desk(project, tmp_path)


@pytest.fixture
def new_desk(tmp_path_factory):
    """Makes empty projects on SQLite, quickly."""
    empty = tmp_path_factory.mktemp("empty")
    Project(empty).init()
    with ExitStack() as stack:

        def make():
            folder = tmp_path_factory.mktemp("desk")
            copy = shutil.copytree(empty, folder / "project")
            return Desk(stack.enter_context(Project(copy)), folder)

        yield make
