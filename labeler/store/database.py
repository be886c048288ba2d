"""Opening the database, at the current schema."""

import json
import os
import shutil
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from sqlalchemy import (
    JSON,
    URL,
    Connection,
    Engine,
    Table,
    create_engine,
    event,
    inspect,
    make_url,
    text,
)
from sqlalchemy.exc import ArgumentError, DBAPIError, IntegrityError

from labeler.core.errors import LabelerError
from labeler.core.tasks import Task
from labeler.store.tables import metadata, models

SCHEMA_REVISION = "0009"
"""The newest migration. Knowing it spares every command the import of Alembic."""

CHUNK = 500
_WRITER_WAIT_SECONDS = 120
_POSTGRES_WRITER_LOCK = int.from_bytes(b"labeler")


def database_url(folder: Path, setting: str) -> URL:
    if not setting:
        return URL.create("sqlite", database=str(folder / "labeler.db"))
    try:
        url = make_url(setting)
    except ArgumentError, ValueError:
        url = None
    if url is None or url.get_backend_name() not in ("sqlite", "postgresql"):
        raise LabelerError(
            "Setting database: give a URL such as sqlite:////data/labels.db "
            "or postgresql://user:password@host/name."
        )
    if url.get_backend_name() == "sqlite":
        # Relative to the project, so that it is the same file from any working folder.
        return url.set(database=str(folder / (url.database or "labeler.db")))
    return url


def make_engine(url: URL) -> Engine:
    if url.get_backend_name() != "sqlite":
        try:
            return create_engine(url, pool_pre_ping=True)
        except ImportError as error:
            raise LabelerError(
                f"Setting database: {error}. Install labeler with its `postgres` extra."
            ) from None
    engine = create_engine(url, connect_args={"timeout": _WRITER_WAIT_SECONDS})

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: object) -> None:
        connection.isolation_level = None  # `begin` below starts transactions, DDL included
        connection.execute("PRAGMA journal_mode=WAL")
        connection.execute("PRAGMA foreign_keys=ON")
        # In KiB, and used only as needed. A large import is all over its indexes of hashes.
        connection.execute("PRAGMA cache_size=-300000")

    @event.listens_for(engine, "begin")
    def begin(connection: Connection) -> None:
        # A transaction that reads first cannot wait for the write lock later: SQLite fails it.
        writes = connection.get_execution_options().get("writes")
        connection.exec_driver_sql("BEGIN IMMEDIATE" if writes else "BEGIN")

    return engine


class MissingDatabaseError(LabelerError):
    pass


class Database:
    """The paths of pictures inside `folder` are stored relative to it. Labels follow `task`."""

    def __init__(
        self, url: URL, folder: Path | None = None, task: Task = Task.JMASA, *, create: bool = True
    ) -> None:
        self.file = Path(str(url.database)) if url.get_backend_name() == "sqlite" else None
        self.name = str(self.file or url.difference_update_query(["password", "sslpassword"]))
        self._copy = None
        self.before_write: Callable[[Connection], None] = lambda _: None
        if self.file and not create and not (self.file.exists() and self.file.stat().st_size):
            raise MissingDatabaseError(f"The database {self.name} is missing or empty.")
        if self.file and self.file.exists() and not _is_writable(self.file):
            # SQLite must write beside a database even to read it, and it may need upgrading too.
            self._copy = TemporaryDirectory(prefix="labeler-")
            url = url.set(database=_copy_database(self.file, Path(self._copy.name)))
        prefix = f"{folder}{os.sep}" if folder else ""
        self._engine = make_engine(url).execution_options(folder_prefix=prefix, task=task)
        with self.read() as connection:
            revision = _revision(connection)
        if revision is None and not create:
            self.close()
            raise MissingDatabaseError(f"The database {self.name} is empty.")
        if revision is None:
            with self.transaction() as connection:
                revision = _revision(connection) or _create_tables(connection)
        if revision != SCHEMA_REVISION:
            self._migrate(revision)

    @property
    def is_read_only(self) -> bool:
        return self._copy is not None

    @contextmanager
    def read(self) -> Iterator[Connection]:
        try:
            with self._engine.connect() as connection:
                yield connection
        except IntegrityError:
            raise  # our mistake, not the user's
        except DBAPIError as error:
            reason = str(error.orig).partition("\n")[0]
            remedy = " Check the disk's space." * ("disk" in reason)
            raise LabelerError(f"The database {self.name} failed: {reason}.{remedy}") from error

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """One transaction, kept whole or not at all. One writer goes at a time."""
        if self.is_read_only:
            raise LabelerError(f"{self.name} is read-only. Work on a copy that you can write to.")
        with self.transaction() as connection:
            self.before_write(connection)
            yield connection

    @contextmanager
    def transaction(self) -> Iterator[Connection]:
        """For bringing the database up to date, which even a read-only one's copy needs."""
        with self.read() as connection, connection.execution_options(writes=True).begin():
            if connection.dialect.name == "postgresql":
                connection.execute(text(f"SELECT pg_advisory_xact_lock({_POSTGRES_WRITER_LOCK})"))
            yield connection

    def erase_deleted(self) -> bool:
        """Rewrite the database's files without the deleted rows. False if a reader prevented it."""
        with self.read() as connection:
            if self.file is None:
                names = ", ".join(metadata.tables)
                outside = connection.execution_options(isolation_level="AUTOCOMMIT")
                outside.execute(text(f"VACUUM (FULL, ANALYZE) {names}"))
                return True
            driver = connection.connection.cursor()  # SQLAlchemy would begin a transaction
            try:
                driver.execute("VACUUM")
                driver.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            except sqlite3.OperationalError:
                return False
            return not driver.fetchall()[0][0]

    def close(self) -> None:
        self._engine.dispose()
        if self._copy:
            self._copy.cleanup()

    def _migrate(self, revision: str) -> None:
        from alembic import command
        from alembic.config import Config

        if revision > SCHEMA_REVISION:
            raise LabelerError(
                f"The database {self.name} was made by a newer labeler. Upgrade labeler."
            )
        config = Config()
        config.set_main_option("script_location", "labeler.migrations:.")
        with self.transaction() as connection:
            if self.file and not self.is_read_only:
                self._back_up(revision)
            config.attributes["connection"] = connection
            command.upgrade(config, "head")

    def _back_up(self, revision: str) -> None:
        """The caller holds the write lock, so the copy has everything that is migrated."""
        source = Path(str(self._engine.url.database))
        target = source.with_name(f"{source.name}.{revision}.backup")
        partial = source.with_name(f".{target.name}")
        try:
            with self.read() as connection:
                if _revision(connection) != revision:  # another process has just migrated it
                    return
            partial.unlink(missing_ok=True)
            partial.touch(0o600)
            with closing(sqlite3.connect(source)) as old, closing(sqlite3.connect(partial)) as copy:
                old.backup(copy)
            partial.replace(target)
        except (OSError, sqlite3.Error) as error:
            partial.unlink(missing_ok=True)
            raise LabelerError(
                f"Cannot back up {source} before upgrading it: {error}. Free some space."
            ) from None


def _is_writable(file: Path) -> bool:
    return os.access(file, os.W_OK) and os.access(file.parent, os.W_OK)


def _copy_database(file: Path, folder: Path) -> str:
    for each in (file, file.with_name(f"{file.name}-wal")):
        if each.exists():
            shutil.copyfile(each, folder / each.name)
    return str(folder / file.name)


def folder_prefix(connection: Connection) -> str:
    """The project's folder with a slash at its end, or nothing."""
    return str(connection.get_execution_options().get("folder_prefix", ""))


def task_of(connection: Connection) -> Task:
    task: Task = connection.get_execution_options().get("task", Task.JMASA)
    return task


def _create_tables(connection: Connection) -> str:
    """Make what the migrations would, in a tenth of their time, and return its revision."""
    metadata.create_all(connection, checkfirst=False)
    nothing = {"revision_ids": [], "last_revision_id": 0, "settings": {}, "seconds": 0}
    flags = dict.fromkeys(("has_weights", "active", "by_loop"), False)
    connection.execute(models.insert().values(version=0, **nothing, **flags))  # the teachers
    columns = "version_num VARCHAR(32) NOT NULL PRIMARY KEY"
    connection.execute(text(f"CREATE TABLE IF NOT EXISTS alembic_version ({columns})"))
    connection.execute(text("INSERT INTO alembic_version VALUES (:new)"), {"new": SCHEMA_REVISION})
    return SCHEMA_REVISION


def _revision(connection: Connection) -> str | None:
    if not inspect(connection).has_table("alembic_version"):
        return None
    revision: str | None = connection.scalar(text("SELECT version_num FROM alembic_version"))
    return revision


def chunks[T](items: Iterable[T], size: int = CHUNK) -> Iterator[list[T]]:
    iterator = iter(items)
    while chunk := list(islice(iterator, size)):
        yield chunk


def insert_many(connection: Connection, table: Table, rows: Sequence[Mapping[str, Any]]) -> None:
    """For an import's many rows, of text, numbers and JSON. On SQLite it takes half the time."""
    if connection.dialect.name != "sqlite":
        connection.execute(table.insert(), rows)
        return
    columns = {name: [row[name] for row in rows] for name in rows[0]}
    for name, values in columns.items():
        if isinstance(table.c[name].type, JSON):
            values[:] = [None if each is None else json.dumps(each) for each in values]
    # A column of nulls is left out, since the driver is slow to bind None.
    columns = {name: x for name, x in columns.items() if x.count(None) < len(rows)}
    names, marks = '", "'.join(columns), ", ".join("?" * len(columns))
    statement = f'INSERT INTO {table.name} ("{names}") VALUES ({marks})'
    connection.exec_driver_sql(statement, [*zip(*columns.values(), strict=True)])


def upsert(connection: Connection, table: Table, rows: Sequence[Mapping[str, Any]]) -> None:
    """Insert rows, replacing any that have the same primary key."""
    from sqlalchemy.dialects import postgresql, sqlite

    if not rows:
        return
    insert = (sqlite.insert if connection.dialect.name == "sqlite" else postgresql.insert)(table)
    changes = {name: insert.excluded[name] for name in rows[0] if not table.c[name].primary_key}
    statement = insert.on_conflict_do_update(index_elements=table.primary_key, set_=changes)
    connection.execute(statement, rows)
