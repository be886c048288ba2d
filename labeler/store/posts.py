"""Posts, with the labels in force."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from sqlalchemy import ColumnElement, Connection, Select, bindparam, exists, func, select

from labeler.posts import Post, Role, content_key, default_role, text_key
from labeler.store import tables
from labeler.store.database import CHUNK, chunks
from labeler.store.labels import aspects_from_json
from labeler.store.tables import current_labels, label_revisions, posts

_twin = posts.alias("twin")
_IS_LABELLED = current_labels.c.combination.is_not(None)
_IS_TRAINABLE = (posts.c.role == Role.TRAIN) & ~exists().where(
    _twin.c.text_key == posts.c.text_key, _twin.c.role != Role.TRAIN
)


@dataclass(frozen=True, slots=True)
class LabelledPost:
    post_id: str
    combination: str
    revision_id: int


class IdTakenError(Exception):
    """The post at `index` has the id of another post."""

    def __init__(self, index: int) -> None:
        self.index = index


def merge_posts(connection: Connection, incoming: Sequence[Post]) -> list[tuple[Post, bool]]:
    """Store the posts that are new. Return, for each, the stored post and whether it was new.

    A post is matched by its id or, if that is empty, by its text and picture name. A match gains
    the picture and caption that it is given, and keeps its role.
    """
    contents = [content_key(post.text, post.image) for post in incoming]
    keys = [text_key(post.text) for post in incoming]
    ids = [post.id or content for post, content in zip(incoming, contents, strict=True)]
    related = list(_read(connection, posts.c.id.in_(ids) | posts.c.text_key.in_(keys)))
    by_id = {post.id: post for post in related}
    by_content = {content_key(post.text, post.image): post.id for post in reversed(related)}
    roles = {text_key(post.text): post.role for post in reversed(related)}

    merged: list[tuple[Post, bool]] = []
    new: dict[str, dict[str, str]] = {}
    changed: set[str] = set()
    for index, (post, content, key) in enumerate(zip(incoming, contents, keys, strict=True)):
        post_id = post.id or by_content.get(content, content)
        known = by_id.get(post_id)
        if known is None:
            role = post.role or roles.get(key) or default_role(key)
            stored = replace(post, id=post_id, role=role, aspects=None)
            roles.setdefault(key, role)
            by_content.setdefault(content, post_id)
            new[post_id] = {"text_key": key}
        elif known.text != post.text:
            raise IdTakenError(index)
        else:
            stored = replace(
                known,
                image=post.image or known.image,
                picture_path=post.picture_path or known.picture_path,
                caption=post.caption or known.caption,
            )
            if stored != known:
                changed.add(post_id)
        by_id[post_id] = stored
        merged.append((stored, known is None))

    if new:
        connection.execute(posts.insert(), [_row(by_id[each]) | new[each] for each in new])
    if changed:
        connection.execute(
            posts.update().where(posts.c.id == bindparam("post_id")),
            [_row(by_id[each]) | {"post_id": each} for each in changed],
        )
        stale = tables.predictions.c.post_id.in_(changed)
        connection.execute(tables.predictions.delete().where(stale))
    return merged


def _row(post: Post) -> dict[str, Any]:
    return {
        "id": post.id,
        "text": post.text,
        "image": post.image,
        "picture_path": post.picture_path,
        "caption": post.caption,
        "role": post.role,
    }


def _read(connection: Connection, *conditions: ColumnElement[bool]) -> Iterator[Post]:
    query = (
        select(posts, current_labels.c.combination, label_revisions.c.aspects)
        .select_from(posts.outerjoin(current_labels))
        .outerjoin(label_revisions, label_revisions.c.id == current_labels.c.revision_id)
        .where(*conditions)
        .order_by(posts.c.position)
        .execution_options(yield_per=CHUNK)
    )
    for row in connection.execute(query):
        aspects = None if row.combination is None else aspects_from_json(row.aspects)
        yield Post(
            row.id, row.text, row.image, row.picture_path, row.caption, Role(row.role), aspects
        )


def all_posts(connection: Connection, *, labelled_only: bool) -> Iterator[Post]:
    """Stream posts in import order."""
    return _read(connection, _IS_LABELLED) if labelled_only else _read(connection)


def posts_by_id(connection: Connection, ids: Iterable[str]) -> dict[str, Post]:
    """The posts that exist, in the order of `ids`."""
    found: dict[str, Post] = {}
    for chunk in chunks(ids):
        loaded = {post.id: post for post in _read(connection, posts.c.id.in_(chunk))}
        found.update((post_id, loaded[post_id]) for post_id in chunk if post_id in loaded)
    return found


def _labelled(role: Role, *columns: ColumnElement[Any]) -> Select[*tuple[Any, ...]]:
    """A train post whose text a dev or test post shares is left out: it would leak that post."""
    has_role = _IS_TRAINABLE if role is Role.TRAIN else posts.c.role == role
    return select(*columns).select_from(posts.join(current_labels)).where(_IS_LABELLED, has_role)


def labelled_posts(connection: Connection, role: Role) -> list[LabelledPost]:
    """The labels that a role can use, oldest first."""
    query = _labelled(role, posts.c.id, current_labels.c.combination, current_labels.c.revision_id)
    rows = connection.execute(query.order_by(current_labels.c.revision_id))
    return [LabelledPost(*row) for row in rows]


def count_labelled(connection: Connection, role: Role, after_revision: int = 0) -> int:
    query = _labelled(role, func.count()).where(current_labels.c.revision_id > after_revision)
    return connection.scalar(query) or 0


def count_by_role(connection: Connection) -> dict[str, int]:
    counts = connection.execute(select(posts.c.role, func.count()).group_by(posts.c.role))
    return dict.fromkeys(map(str, Role), 0) | dict(counts.all())


def text_keys_of_revisions(connection: Connection, revision_ids: Iterable[int]) -> set[str]:
    query = select(posts.c.text_key).join_from(label_revisions, posts)
    return {
        key
        for chunk in chunks(revision_ids)
        for key in connection.scalars(query.where(label_revisions.c.id.in_(chunk)))
    }
