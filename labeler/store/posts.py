"""Reading posts, with the labels in force."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Connection, Select, bindparam, exists, func, or_, select

from labeler.core.posts import REMOTE_PREFIXES, Post, Role, Span, text_key
from labeler.store.database import CHUNK, chunks
from labeler.store.labels import aspects_from_json
from labeler.store.tables import current_labels, label_revisions, posts, text_groups

_IS_LABELLED = current_labels.c.combination.is_not(None)
_HAS_PICTURE = or_(
    posts.c.picture_path.is_not(None), *map(posts.c.image.istartswith, REMOTE_PREFIXES)
)


@dataclass(frozen=True, slots=True)
class LabelledPost:
    post_id: str
    combination: str
    revision_id: int


def read_where(connection: Connection, *conditions: ColumnElement[bool]) -> Iterator[Post]:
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
        spans = tuple(Span(*each) for each in row.spans or ())
        described = row.id, row.text, row.image, row.picture_path, row.caption
        yield Post(*described, Role(row.role), aspects, spans, row.extra)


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
    """A train post whose text was ever imported as dev or test is left out, or it would leak."""
    query = select(*columns).select_from(posts.join(current_labels))
    query = query.where(_IS_LABELLED, posts.c.role == role)
    return query.join(text_groups).where(~text_groups.c.held_out) if role is Role.TRAIN else query


def labelled_posts(connection: Connection, role: Role) -> list[LabelledPost]:
    """The labels that a role can use, oldest first."""
    query = _labelled(role, posts.c.id, current_labels.c.combination, current_labels.c.revision_id)
    rows = connection.execute(query.order_by(current_labels.c.revision_id))
    return [LabelledPost(*row) for row in rows]


def pool_ids(connection: Connection, size: int, *, apart_from: Iterable[Post]) -> list[str]:
    """Train posts for teachers to label, one per text: a random sample that rarely changes.

    Posts that were set aside are left out, and so is any text that was ever dev or test.
    """
    taken = {text_key(post.text) for post in apart_from}
    query = (
        select(posts.c.text_key, func.min(posts.c.id))
        .select_from(posts.join(text_groups).outerjoin(current_labels))
        .where(posts.c.role == Role.TRAIN, ~text_groups.c.held_out)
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


def has_pictures(connection: Connection) -> bool:
    return bool(connection.scalar(select(exists().where(_HAS_PICTURE))))


def save_picture_paths(connection: Connection, found: Iterable[Post]) -> None:
    is_same = (posts.c.id == bindparam("post_id")) & (posts.c.image == bindparam("name"))
    rows = [{"post_id": x.id, "name": x.image, "picture_path": x.picture_path} for x in found]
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


def posts_of_revisions(connection: Connection, revision_ids: Iterable[int]) -> dict[str, int]:
    """Post id to revision id."""
    query = select(label_revisions.c.post_id, label_revisions.c.id)
    return {
        row.post_id: row.id
        for chunk in chunks(revision_ids)
        for row in connection.execute(query.where(label_revisions.c.id.in_(chunk)))
    }
