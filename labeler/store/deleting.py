"""The two ways in which posts and labels leave the store: `imports undo` and `remove`."""

from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, exists, func, null, select

from labeler.core.posts import Post, digest, text_key
from labeler.store import links, roles
from labeler.store.database import chunks
from labeler.store.in_force import content_keys, read_twins, settle_posts
from labeler.store.merge_batch import save_attachments
from labeler.store.models import TEACHERS
from labeler.store.posts import posts_by_id, read_where
from labeler.store.revisions import Status
from labeler.store.tables import (
    current_labels,
    import_matches,
    imports,
    label_revisions,
    metadata,
    posts,
    predictions,
    skipped_rows,
    studio_tasks,
    suggestions,
    text_groups,
    undone_labels,
)


class Deleted(NamedTuple):
    posts: int
    revision_ids: set[int]
    picture_paths: set[str]
    """As stored. Other posts may still have them."""


def later_imports(connection: Connection, number: int) -> list[int]:
    """Those with rows for a post that this import added, changed or labelled."""
    earlier, post_id = import_matches.alias().c, import_matches.c.post_id
    changed = select(earlier.post_id).where(
        earlier.import_id == number, earlier.before.is_not(None)
    )
    labelled = select(label_revisions.c.post_id).filter_by(import_id=number)
    added = select(posts.c.id).filter_by(import_id=number)
    query = select(import_matches.c.import_id).distinct().where(import_matches.c.import_id > number)
    is_shared = post_id.in_(added) | post_id.in_(changed) | post_id.in_(labelled)
    return sorted(connection.scalars(query.where(is_shared)))


def count_annotated(connection: Connection, number: int) -> int:
    """The posts that this import added, and that someone has since annotated in Label Studio."""
    said = label_revisions.c
    query = select(func.count(said.post_id.distinct())).join_from(label_revisions, posts)
    query = query.where(posts.c.import_id == number, said.import_id.is_(None))
    return connection.scalar(query.where(said.status != Status.WITHDRAWN)) or 0


def undo_import(connection: Connection, number: int) -> Deleted:
    matched = connection.execute(select(import_matches).filter_by(import_id=number)).all()
    added = [*connection.scalars(select(posts.c.id).filter_by(import_id=number))]
    touched = [*added, *(row.post_id for row in matched)]
    keys, pictures = content_keys(connection, touched), _picture_paths(connection, touched)
    revision_ids = _delete_revisions(
        connection, label_revisions.c.import_id == number, keep_text=True
    )
    for chunk in chunks(added):
        revision_ids |= _delete_posts(
            connection, posts_by_id(connection, chunk).values(), for_good=False
        )
    if before := {row.post_id: row.before for row in matched if row.before}:
        save_attachments(connection, before)
    for table in (import_matches, skipped_rows):
        connection.execute(table.delete().filter_by(import_id=number))
    if connection.execute(suggestions.delete().filter_by(import_id=number)).rowcount:
        connection.execute(predictions.delete().filter_by(model_version=TEACHERS))
    connection.execute(imports.update().filter_by(id=number).values(is_undone=True))
    roles.take_back(connection, number)
    settle_posts(connection, dict.fromkeys([*keys, *content_keys(connection, before)]))
    return Deleted(len(added), revision_ids, pictures)


def remove_posts(connection: Connection, doomed: Collection[Post]) -> Deleted:
    ids = {post.id for post in doomed}
    keys, pictures = content_keys(connection, ids), _picture_paths(connection, ids)
    revision_ids = _leave_labels_to_twins(connection, keys, ids)
    for chunk in chunks(doomed):
        revision_ids |= _delete_posts(connection, chunk, for_good=True)
    gone = {x.text for x in doomed} - {x.text for x in posts_like(connection, doomed)}
    for digests in chunks(map(digest, gone)):
        connection.execute(suggestions.delete().where(suggestions.c.text_digest.in_(digests)))
    for texts in chunks({text_key(text) for text in gone}):
        undone = undone_labels.update().where(undone_labels.c.text_key.in_(texts))
        connection.execute(undone.values(text_key=None, sketch=None))
    settle_posts(connection, keys)
    return Deleted(len(ids), revision_ids, pictures)


def posts_like(connection: Connection, given: Iterable[Post]) -> list[Post]:
    """The stored posts with these posts' texts, and their retweets."""
    keys = chunks({text_key(post.text) for post in given})
    return [post for chunk in keys for post in read_where(connection, posts.c.text_key.in_(chunk))]


def pictures_in_use(connection: Connection, paths: Iterable[str]) -> set[str]:
    """Of these stored paths, those that a post has, or would have again after an undo."""
    used = set(connection.scalars(select(posts.c.picture_path).distinct()))
    earlier = select(import_matches.c.before).where(import_matches.c.before.is_not(None))
    used.update(each["picture_path"] for each in connection.scalars(earlier))
    return used.intersection(paths)


def _picture_paths(connection: Connection, post_ids: Iterable[str]) -> set[str]:
    found: set[str] = set()
    for chunk in chunks(post_ids):
        found.update(connection.scalars(select(posts.c.picture_path).where(posts.c.id.in_(chunk))))
        earlier = select(import_matches.c.before).where(import_matches.c.post_id.in_(chunk))
        found.update(each["picture_path"] for each in connection.scalars(earlier) if each)
    return {*filter(None, found)}


def _leave_labels_to_twins(connection: Connection, keys: list[str], doomed: set[str]) -> set[int]:
    """A row that stays keeps the label that it shared with one that goes."""
    moved = set()
    for twins in [*read_twins(connection, keys)]:
        heir_of = {twins.panel(x.id): x.id for x in reversed(twins.posts) if x.id not in doomed}
        borrowers = [heir for panel, heir in heir_of.items() if panel not in twins.own_verdicts]
        lenders = twins.own_verdicts.keys() & heir_of.keys()
        for panel, said in twins.panels.items():
            is_lent = (
                borrowers
                and not lenders
                and twins.verdict(borrowers[0]) == twins.own_verdicts.get(panel)
            )
            heir = heir_of.get(panel) or (borrowers[0] if is_lent else None)
            for ids in chunks(x.id for x in said if heir and x.revision.post_id in doomed):
                update = label_revisions.update().where(label_revisions.c.id.in_(ids))
                connection.execute(update.values(post_id=heir, task=None))
                moved.update(ids)
    return moved


def _delete_posts(connection: Connection, doomed: Collection[Post], *, for_good: bool) -> set[int]:
    ids = [post.id for post in doomed]
    links.release_tasks(connection, doomed, for_good=for_good)
    is_theirs = label_revisions.c.post_id.in_(ids)
    revision_ids = _delete_revisions(connection, is_theirs, keep_text=not for_good)
    for table in metadata.tables.values():
        if table is not studio_tasks and any(x.column is posts.c.id for x in table.foreign_keys):
            connection.execute(table.delete().where(table.c.post_id.in_(ids)))
    keys = set(connection.scalars(select(posts.c.text_key).where(posts.c.id.in_(ids))))
    connection.execute(posts.delete().where(posts.c.id.in_(ids)))
    is_used = exists().where(posts.c.text_key == text_groups.c.key)
    connection.execute(text_groups.delete().where(text_groups.c.key.in_(keys), ~is_used))
    return revision_ids


def _delete_revisions(
    connection: Connection, which: ColumnElement[bool], *, keep_text: bool
) -> set[int]:
    """With `keep_text`, it stays known which texts the models have learnt."""
    ids = select(label_revisions.c.id).where(which)
    if found := set(connection.scalars(ids)):
        kept: list[Any] = (
            [text_groups.c.key, text_groups.c.sketch] if keep_text else [null(), null()]
        )
        traces = ids.add_columns(*kept).select_from(label_revisions.join(posts).join(text_groups))
        connection.execute(undone_labels.insert().from_select(["id", "text_key", "sketch"], traces))
        connection.execute(current_labels.delete().where(current_labels.c.revision_id.in_(ids)))
        connection.execute(label_revisions.delete().where(which))
    return found
