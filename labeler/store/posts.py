"""Reading posts, with the labels in force."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Select, bindparam, exists, func, or_, select

from labeler.core.posts import REMOTE_PREFIXES, Post, Role, Span, text_key
from labeler.store.database import CHUNK, chunks, folder_prefix
from labeler.store.revisions import aspects_from_json
from labeler.store.roles import IS_HELD_BACK, IS_TRAINABLE, USED_AS, serves_as
from labeler.store.tables import current_labels, label_revisions, posts

POST_COLUMNS = [
    posts.c[name] for name in ("id", "text", "image", "picture_path", "caption", "spans", "extra")
]
_QUOTABLE_CHARACTERS = 600
_IS_LABELLED = current_labels.c.combination.is_not(None)
_HAS_PICTURE = or_(
    posts.c.picture_path.is_not(None), *map(posts.c.image.istartswith, REMOTE_PREFIXES)
)


@dataclass(frozen=True, slots=True)
class LabelledPost:
    post_id: str
    combination: str
    revision_id: int


class Quotable(NamedTuple):
    id: str
    text: str
    image: str | None


def stored_path(connection: Connection, path: str) -> str:
    """Relative if it is inside the project, so that the project can be moved."""
    return path.removeprefix(folder_prefix(connection))


def post_of_row(connection: Connection, row: Sequence[Any], label: Any = None) -> Post:
    """From `POST_COLUMNS` and a role."""
    post_id, text, image, path, caption, spans, extra, role = row
    path = path and os.path.join(folder_prefix(connection), path)  # noqa: PTH118 (Path is slow)
    aspects = None if label is None else aspects_from_json(label)
    spans = tuple(Span(*each) for each in spans or ())
    return Post(post_id, text, image, path, caption, Role(role), aspects, spans, extra)


def read_where(connection: Connection, *conditions: ColumnElement[bool]) -> Iterator[Post]:
    """Each with the role that it may be used in."""
    query = (
        select(*POST_COLUMNS, USED_AS, current_labels.c.aspects)
        .select_from(posts.outerjoin(current_labels))
        .where(*conditions)
        .order_by(posts.c.position)
        .execution_options(yield_per=CHUNK)
    )
    return (post_of_row(connection, row[:-1], row[-1]) for row in connection.execute(query))


def all_posts(connection: Connection, *, labelled_only: bool) -> Iterator[Post]:
    """Stream posts in import order."""
    return read_where(connection, _IS_LABELLED) if labelled_only else read_where(connection)


def posts_by_id(connection: Connection, ids: Iterable[str]) -> dict[str, Post]:
    """The posts that exist, in the order of `ids`."""
    found: dict[str, Post] = {}
    for chunk in chunks(ids):
        loaded = {post.id: post for post in read_where(connection, posts.c.id.in_(chunk))}
        found.update((post_id, loaded[post_id]) for post_id in chunk if post_id in loaded)
    return found


def _labelled(role: Role, *columns: ColumnElement[Any]) -> Select[*tuple[Any, ...]]:
    """A label that twins share counts once."""
    # The IN says nothing new, but without it SQLite reads every post to find the labelled ones.
    labelled_ids = select(current_labels.c.post_id).correlate(None)
    query = select(*columns).join_from(posts, current_labels).where(posts.c.id.in_(labelled_ids))
    return query.where(_IS_LABELLED, ~current_labels.c.is_copy, serves_as(role))


def labelled_posts(connection: Connection, role: Role) -> list[LabelledPost]:
    """The labels that a role can use, oldest first."""
    query = _labelled(role, posts.c.id, current_labels.c.combination, current_labels.c.revision_id)
    rows = connection.execute(query.order_by(current_labels.c.revision_id))
    return [LabelledPost(*row) for row in rows]


def pool_ids(connection: Connection, size: int, *, apart_from: Iterable[Post]) -> list[str]:
    """Train posts for teachers to label, one per text: a random sample that rarely changes.

    Posts that were set aside are left out.
    """
    taken = {text_key(post.text) for post in apart_from}
    query = (
        select(posts.c.text_key, func.min(posts.c.id))
        .select_from(posts.outerjoin(current_labels))
        .where(IS_TRAINABLE)
        .where(current_labels.c.post_id.is_(None) | _IS_LABELLED)
        .group_by(posts.c.text_key)
        .order_by(posts.c.text_key)
        .limit(size + len(taken))
    )
    return [post_id for key, post_id in connection.execute(query) if key not in taken][:size]


def ids_with_pictures(
    connection: Connection, head: Iterable[str], everything: bool = False
) -> list[str]:
    """The labelled posts that have a picture, then those of `head`, then perhaps all others."""
    query = select(posts.c.id).where(_HAS_PICTURE).order_by(posts.c.position)
    found = [*connection.scalars(query.join(current_labels).where(_IS_LABELLED))]
    for chunk in chunks(head):
        pictured = set(connection.scalars(query.where(posts.c.id.in_(chunk))))
        found += [post_id for post_id in chunk if post_id in pictured]
    return [*dict.fromkeys([*found, *(connection.scalars(query) if everything else ())])]


def has_posts(connection: Connection) -> bool:
    return connection.scalar(select(posts.c.position).limit(1)) is not None


def some_texts(connection: Connection, most: int) -> list[str]:
    """A random sample, since the keys are hashes."""
    return list(connection.scalars(select(posts.c.text).order_by(posts.c.content_key).limit(most)))


def quotable_posts(connection: Connection, most: int) -> list[Quotable]:
    """A random sample of the posts that are not held out, with the start of each text."""
    query = select(posts.c.id, func.substr(posts.c.text, 1, _QUOTABLE_CHARACTERS), posts.c.image)
    query = query.where(IS_TRAINABLE).order_by(posts.c.content_key).limit(most)
    return [Quotable(*row) for row in connection.execute(query)]


def has_pictures(connection: Connection) -> bool:
    return bool(connection.scalar(select(exists().where(_HAS_PICTURE))))


def save_picture_paths(connection: Connection, found: Iterable[Post]) -> None:
    is_same = (posts.c.id == bindparam("post_id")) & (posts.c.image == bindparam("name"))
    paths = ((x, stored_path(connection, x.picture_path)) for x in found if x.picture_path)
    rows = [{"post_id": x.id, "name": x.image, "picture_path": path} for x, path in paths]
    connection.execute(posts.update().where(is_same), rows)


def other_columns(connection: Connection) -> list[str]:
    query = select(posts.c.extra).where(posts.c.extra.is_not(None)).order_by(posts.c.position)
    rows = connection.scalars(query.execution_options(yield_per=CHUNK))
    return [*dict.fromkeys(name for extra in rows for name in extra)]


def count_labelled(connection: Connection, role: Role, after_revision: int = 0) -> int:
    query = _labelled(role, func.count()).where(current_labels.c.revision_id > after_revision)
    return connection.scalar(query) or 0


def count_by_role(connection: Connection) -> dict[str, int]:
    counts = connection.execute(select(posts.c.role, func.count()).group_by(posts.c.role))
    return dict.fromkeys(map(str, Role), 0) | dict(counts.all())


def count_held_back(connection: Connection, *conditions: ColumnElement[bool]) -> int:
    """Train posts that cannot be trained on, as their text or a near-duplicate is dev or test."""
    return (
        connection.scalar(select(func.count()).select_from(posts).where(IS_HELD_BACK, *conditions))
        or 0
    )


def posts_of_revisions(connection: Connection, revision_ids: Iterable[int]) -> dict[str, int]:
    """Post id to revision id."""
    query = select(label_revisions.c.post_id, label_revisions.c.id)
    return {
        row.post_id: row.id
        for chunk in chunks(revision_ids)
        for row in connection.execute(query.where(label_revisions.c.id.in_(chunk)))
    }
