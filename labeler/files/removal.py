"""Taking an import back, and erasing posts for good."""

import glob
import re
import sqlite3
from collections.abc import Collection, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import Connection

from labeler.core.errors import LabelerError
from labeler.core.posts import Post, Role, is_storable
from labeler.pictures.decode import picture_digest
from labeler.store import deleting, imports, links, models, posts
from labeler.store.features import forget_features
from labeler.workspace import Workspace

_KEPT_PICTURE = re.compile(r"(embedded|link)-[0-9a-f]+")


@dataclass(frozen=True, slots=True)
class Undone:
    number: int
    posts: int
    labels: int
    """Revisions, those of Label Studio included."""
    models: list[str]
    """Those that learnt from the labels."""
    tasks_left: int
    """In a Label Studio that could not be reached. The next sync deletes them."""


@dataclass(frozen=True, slots=True)
class Removed:
    posts: list[str]
    copies: list[str]
    """The ids of other posts with the same text, or retweets of it. They stay."""
    models: list[str]
    """Those that learnt from the posts' labels, or may have read the posts in the pool."""
    backups: list[str]
    """Databases in the project's folder that still hold the posts."""
    pictures: list[str]
    """Your own files, which labeler only read."""
    tasks_left: int
    """In a Label Studio that could not be reached. The next sync deletes them."""


def undo_import(workspace: Workspace, number: int, *, force: bool) -> Undone:
    with workspace.exclusive("sync"), workspace.database.write() as connection:
        record = next((x for x in imports.list_imports(connection) if x.number == number), None)
        if record is None or record.is_undone:
            state = "was undone already" if record else "does not exist"
            raise LabelerError(f"Import {number} {state}. `labeler imports` lists them.")
        if not force:
            _check_nothing_is_lost(connection, number)
        deleted = deleting.undo_import(connection, number)
        unused = _unused_pictures(workspace, connection, deleted.picture_paths)
        taught = _models_that_learnt(connection, deleted.revision_ids)
    _delete_kept_pictures(workspace, unused)
    labels = len(deleted.revision_ids)
    return Undone(number, deleted.posts, labels, taught, _delete_tasks(workspace))


def _check_nothing_is_lost(connection: Connection, number: int) -> None:
    if annotated := deleting.count_annotated(connection, number):
        raise LabelerError(
            f"People have labelled {annotated:,} of the posts of import {number} since. "
            "Export their labels first, and then give --force to drop them too."
        )
    if later := deleting.later_imports(connection, number):
        raise LabelerError(
            f"Later imports have rows for the posts of import {number}: "
            f"{', '.join(map(str, later))}. Undo those first, from the newest, or give --force to "
            "drop what they brought for those posts too."
        )


def remove_posts(workspace: Workspace, ids: Sequence[str]) -> Removed:
    with workspace.exclusive("sync"), workspace.database.write() as connection:
        found = stored_posts(connection, ids)
        first_import = imports.first_import_time(connection, ids)
        deleted = deleting.remove_posts(connection, found)
        unused = _unused_pictures(workspace, connection, deleted.picture_paths)
        for post in found:
            forget_features(connection, post.text, None)
        for path in filter(Path.exists, unused):
            forget_features(connection, found[0].text, picture_digest(str(path)))
        taught = _models_that_learnt(connection, deleted.revision_ids)
        if any(post.role is Role.TRAIN for post in found):
            since = (x for x in models.list_models(connection) if x.created_at >= first_import)
            taught += [each.name for each in since if each.has_weights and each.name not in taught]
        copies = [post.id for post in deleting.posts_like(connection, found)]
    own_pictures = _delete_kept_pictures(workspace, unused)
    backups = [str(path) for path in _other_databases(workspace) if _holds(path, found)]
    if not workspace.database.erase_deleted():
        backups.append(f"{workspace.database.name}-wal")
    removed = [post.id for post in found]
    return Removed(removed, copies, taught, backups, own_pictures, _delete_tasks(workspace))


def stored_posts(connection: Connection, ids: Sequence[str]) -> list[Post]:
    found = posts.posts_by_id(connection, filter(is_storable, ids))
    if missing := [each for each in ids if each not in found]:
        raise LabelerError(
            f"There is no post {', '.join(map(repr, missing[:10]))}, so nothing was removed. "
            "`labeler export --all` shows the ids."
        )
    return [*found.values()]


def _models_that_learnt(connection: Connection, revision_ids: set[int]) -> list[str]:
    return [
        each.name
        for each in models.list_models(connection)
        if each.has_weights
        and not revision_ids.isdisjoint(models.trained_revision_ids(connection, each.version))
    ]


def _unused_pictures(workspace: Workspace, connection: Connection, paths: set[str]) -> list[Path]:
    unused = paths - deleting.pictures_in_use(connection, paths) if paths else ()
    return sorted(workspace.folder / path for path in unused)


def _delete_kept_pictures(workspace: Workspace, paths: Iterable[Path]) -> list[str]:
    """Only the copies that labeler made. Return the others."""
    others = []
    for path in paths:
        if path.parent == workspace.pictures_folder and _KEPT_PICTURE.fullmatch(path.name):
            path.unlink(missing_ok=True)
        else:
            others.append(str(path))
    return others


def _other_databases(workspace: Workspace) -> list[Path]:
    """The backups that upgrades made, and simulations' projects."""
    file = workspace.database.file
    backups = file.parent.glob(f"{glob.escape(file.name)}.*.backup") if file else ()
    return sorted([*backups, *workspace.folder.glob("simulations/*/*/labeler.db")])


def _holds(database: Path, given: Collection[Post]) -> bool:
    """One that cannot be read may hold them."""
    try:
        with closing(sqlite3.connect(f"{database.as_uri()}?immutable=1", uri=True)) as connection:
            texts = {post.text for post in given}
            return any(text in texts for (text,) in connection.execute("SELECT text FROM posts"))
    except sqlite3.Error:
        return True


def _delete_tasks(workspace: Workspace) -> int:
    with workspace.database.read() as connection:
        if links.active_link(connection) is None:
            return 0
    from labeler.sync.removal import delete_removed_tasks  # Label Studio's library is slow to load

    return delete_removed_tasks(workspace)
