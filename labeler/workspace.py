"""A project's folder: its settings, database, secrets and locks."""

import json
import logging
import os
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, TextIO

from filelock import FileLock, Timeout
from pydantic import TypeAdapter
from sqlalchemy import Connection

from labeler.core.errors import LabelerError
from labeler.settings import SETTINGS_FILE, Settings, load_settings
from labeler.settings_file import HEADING, settings_file_text, with_scheme
from labeler.store import models, posts
from labeler.store.database import Database, MissingDatabaseError, database_url
from labeler.store.schemes import check_in_step, follow_scheme, recorded_scheme
from labeler.store.task_changes import check_task

logger = logging.getLogger(__name__)

_MADE_BY_LABELER = ("labeler.db", "labeler.db-wal", "labeler.db-shm", "locks", "secrets.json")


class Workspace:
    def __init__(
        self, folder: Path, settings: Settings | None = None, cache: Database | None = None
    ) -> None:
        """A simulation's folder has no settings file, and shares the `cache` of its project."""
        if settings is None and not is_project(folder):
            raise LabelerError(
                f"There is no project in {folder}. Start one with `labeler import FILE` "
                "or `labeler up`, or name yours with --project."
            )
        self.folder = folder.resolve()
        self.settings = settings or load_settings(folder)
        self.database = _open_database(self.folder, self.settings)
        self.cache = cache or self.database
        """For what is kept by content: features and captions."""
        self.models_folder = self.folder / "models"
        self.studio_folder = self.folder / "studio"
        self.logs_folder = self.folder / "logs"
        self.pictures_folder = self.folder / "pictures"
        self.templates_folder = self.folder / "templates"
        self.run_file = self.folder / "running.json"

    def serving_version(self, connection: Connection) -> int | None:
        """The serving GMP, or else the teachers."""
        return models.serving_version(connection, teachers_enabled=self.settings.teachers.enabled)

    def change_scheme(self, changes: Mapping[str, Any]) -> None:
        """Write these settings under `[scheme]`, unless a label would be lost. It reopens."""
        path = self.folder / SETTINGS_FILE
        task = replace(self.settings.labelling, scheme=self.settings.scheme.changed(changes).value)
        with self.database.write() as connection:
            follow_scheme(connection.execution_options(task=task))
            text = with_scheme(path.read_text("utf-8-sig"), changes)
            with replacing(path) as file:
                file.write(text)
        self.reopen()

    def reopen(self) -> None:
        """With the settings as they are now."""
        has_own_cache = self.cache is self.database
        self.database.close()
        self.settings = load_settings(self.folder)
        self.database = _open_database(self.folder, self.settings)
        self.cache = self.database if has_own_cache else self.cache

    def secret(self, name: str, make: Callable[[], str] | None = None) -> str | None:
        """Read a secret. If there is none yet, `make` makes it."""
        if name not in self._secrets() and make is not None:
            self.keep_secret(name, make())
        return self._secrets().get(name)

    def keep_secret(self, name: str, value: str) -> None:
        with self.exclusive("secrets"):
            secrets = self._secrets() | {name: value}
            with replacing(self.folder / "secrets.json", private=True) as file:
                json.dump(secrets, file, indent=2)

    def _secrets(self) -> dict[str, str]:
        path = self.folder / "secrets.json"
        try:
            return TypeAdapter(dict[str, str]).validate_json(path.read_bytes())
        except FileNotFoundError:
            return {}
        except OSError as error:
            raise LabelerError(f"Cannot read {path}: {error.strerror}.") from None
        except ValueError:
            raise LabelerError(
                f"{path} is damaged. Restore it from a backup. Failing that, delete it and run "
                "`labeler connect` or `labeler up` again. Your labels are not in it."
            ) from None

    def secrets_problem(self) -> str | None:
        try:
            self._secrets()
        except LabelerError as error:
            return str(error)
        return None

    def lock(self, name: str) -> FileLock:
        """The system releases it when its process dies, however that happens."""
        return FileLock(self.folder / "locks" / name)

    def is_locked(self, name: str) -> bool:
        if not os.access(self.folder, os.W_OK):  # a read-only copy, in which nothing can run
            return False
        try:
            with self.lock(name).acquire(blocking=False):
                return False
        except Timeout:
            return True

    @contextmanager
    def only_loop(self) -> Iterator[None]:
        try:
            held = self.lock("loop").acquire(timeout=1)
        except Timeout:
            raise LabelerError(
                f"`labeler up` or `labeler serve` is already running in {self.folder}. "
                "Stop it first; `labeler status` shows its address."
            ) from None
        with held:
            self.run_file.unlink(missing_ok=True)  # a killed loop's
            try:
                yield
            finally:
                self.run_file.unlink(missing_ok=True)

    @contextmanager
    def exclusive(self, name: str) -> Iterator[None]:
        """Wait for any other process that is doing the same job."""
        lock = self.lock(name)
        try:
            lock.acquire(timeout=2)
        except Timeout:
            logger.info("Waiting for another %s in this project to finish.", name)
            lock.acquire()
        try:
            yield
        finally:
            lock.release()


def is_project(folder: Path) -> bool:
    return (folder / SETTINGS_FILE).is_file()


def _open_database(folder: Path, settings: Settings) -> Database:
    """An empty one is made only beside a settings file that was written by hand and never used."""
    url = database_url(folder, settings.database)
    is_new = not is_project(folder) or not _has_had_a_database(folder)
    try:
        database = Database(url, folder, settings.labelling, create=is_new)
    except MissingDatabaseError as error:
        raise LabelerError(
            f"{error} Restore it from a backup, or check the setting database. "
            "To start afresh with the same settings, run `labeler init`."
        ) from None
    try:
        with database.read() as connection:
            check_task(connection, settings.labelling)
            is_behind = recorded_scheme(connection) != settings.scheme.value
        if is_behind:
            with database.transaction() as connection:
                follow_scheme(connection)
    except LabelerError:
        database.close()
        raise
    database.before_write = check_in_step
    if is_new and not database.is_read_only:
        (folder / "locks").mkdir(exist_ok=True)  # from now on it has had one
    return database


def _has_had_a_database(folder: Path) -> bool:
    if any((folder / name).exists() for name in _MADE_BY_LABELER):
        return True
    return (folder / SETTINGS_FILE).read_bytes().startswith(HEADING.encode())


def create_project(folder: Path, scheme: Mapping[str, Any], **chosen: str) -> None:
    """Make the folder, for its owner only, with a settings file and the schema.

    A project that has lost its database gets an empty one, and keeps its settings.
    """
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    is_new = not is_project(folder)
    setting = (is_new and chosen.get("database")) or load_settings(folder).database
    url = database_url(folder.resolve(), setting)
    if not is_new:
        with suppress(MissingDatabaseError), closing(Database(url, folder.resolve(), create=False)):
            raise LabelerError(
                f"{folder} is already a project. Its settings are in {SETTINGS_FILE}."
            )
        logger.info("The settings in %s stay as they are.", folder / SETTINGS_FILE)
    # First, so that a database that cannot be opened leaves no project behind.
    Database(url, folder.resolve()).close()
    if is_new:
        with replacing(folder / SETTINGS_FILE, private=True) as file:
            file.write(with_scheme(settings_file_text(**chosen), scheme))


@contextmanager
def no_project_on_failure(folder: Path, close: Callable[[], None]) -> Iterator[None]:
    """Around a first import, so that one that fails does not block the `init` that it advises."""
    names = (SETTINGS_FILE, "pictures", *_MADE_BY_LABELER)
    absent = [] if is_project(folder) else [folder / x for x in names if not (folder / x).exists()]
    had_folder = folder.exists()
    try:
        yield
    except BaseException:
        if absent and is_project(folder):
            close()
            _delete_if_empty(folder, absent)
            if not had_folder:
                with suppress(OSError):
                    folder.rmdir()
        raise


def _delete_if_empty(folder: Path, paths: list[Path]) -> None:
    with closing(Workspace(folder).database) as database, database.read() as connection:
        if posts.has_posts(connection):  # another process has imported some
            return
    for path in paths:
        if path.is_dir():
            shutil.rmtree(path)
        path.unlink(missing_ok=True)


def writing(target: Path | TextIO) -> AbstractContextManager[TextIO]:
    return replacing(target) if isinstance(target, Path) else nullcontext(target)


@contextmanager
def replacing(path: Path, *, private: bool = False) -> Iterator[TextIO]:
    """Write a text file that appears whole or not at all."""
    if path.exists() and not path.is_file():  # a pipe or a device, which must not be replaced
        with path.open("w", encoding="utf-8", newline="") as file:
            yield file
        return
    with (
        partial_path(path, private=private) as partial,
        partial.open("w", encoding="utf-8", newline="") as file,
    ):
        yield file


@contextmanager
def partial_path(path: Path, *, private: bool = False) -> Iterator[Path]:
    """Where to write a file or folder, which takes the place of `path` once it is whole.

    Unless it is `private`, it gets the mode of the file that it replaces.
    """
    path = path.resolve()
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        if private or path.is_file():
            partial.touch(0o600)
        yield partial
        if path.is_file() and not private:
            shutil.copymode(path, partial)
        partial.replace(path)
    except OSError as error:
        raise LabelerError(f"Cannot write {path}: {error.strerror}.") from None
    finally:
        if partial.is_dir():
            shutil.rmtree(partial)
        partial.unlink(missing_ok=True)
