"""Adding posts, so that none is stored twice and no role ever changes."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from sqlalchemy import Connection, bindparam, select

from labeler.core.posts import Post, Role, content_key, default_role, text_key
from labeler.store.database import upsert
from labeler.store.posts import read_where
from labeler.store.predictions import forget_predictions
from labeler.store.tables import posts, text_groups


class IdTakenError(Exception):
    """The post at `index` has the id of another post."""

    def __init__(self, index: int) -> None:
        self.index = index


def merge_posts(connection: Connection, incoming: Sequence[Post]) -> list[tuple[Post, bool]]:
    """Store the posts that are new. Return, for each, the stored post and whether it was new.

    A post is matched by its id or, if that is empty, by its text and picture name. A match gains
    the picture, caption, spans and columns that it is given, and keeps its role.
    """
    contents = [content_key(post.text, post.image) for post in incoming]
    keys = [text_key(post.text) for post in incoming]
    ids = [post.id or content for post, content in zip(incoming, contents, strict=True)]
    related = list(read_where(connection, posts.c.id.in_(ids) | posts.c.content_key.in_(ids)))
    by_id = {post.id: post for post in related}
    by_content = {content_key(post.text, post.image): post.id for post in reversed(related)}
    group_rows = connection.execute(select(text_groups).where(text_groups.c.key.in_(keys)))
    groups = {row.key: row._asdict() for row in group_rows}

    merged: list[tuple[Post, bool]] = []
    new: dict[str, str] = {}
    changed: set[str] = set()
    for index, (post, content, key) in enumerate(zip(incoming, contents, keys, strict=True)):
        first = {"key": key, "role": post.role or default_role(key), "held_out": False}
        group = groups.setdefault(key, first)
        role = post.role or Role(group["role"])
        group["held_out"] |= role is not Role.TRAIN

        post_id = post.id or by_content.get(content, content)
        known = by_id.get(post_id)
        if known is None:
            stored = replace(post, id=post_id, role=role, aspects=None)
            by_content.setdefault(content, post_id)
            new[post_id] = key
        elif known.text != post.text:
            raise IdTakenError(index)
        else:
            stored = _with_attachments(known, post)
            if stored != known:
                changed.add(post_id)
        by_id[post_id] = stored
        merged.append((stored, known is None))

    upsert(connection, text_groups, list(groups.values()))
    if new:
        rows = [_row(by_id[post_id]) | {"text_key": key} for post_id, key in new.items()]
        connection.execute(posts.insert(), rows)
    if changed:
        rows = [_row(by_id[post_id]) | {"post_id": post_id} for post_id in changed]
        connection.execute(posts.update().where(posts.c.id == bindparam("post_id")), rows)
        forget_predictions(connection, changed)
    return merged


def _with_attachments(known: Post, given: Post) -> Post:
    if given.image and known.image and given.image != known.image:
        known = replace(known, picture_path=None, caption=None)  # they were another picture's
    kept = (
        x for x in known.spans if all(x.end <= y.start or y.end <= x.start for y in given.spans)
    )
    return replace(
        known,
        spans=tuple(sorted([*kept, *given.spans])),
        image=given.image or known.image,
        picture_path=given.picture_path or known.picture_path,
        caption=given.caption or known.caption,
        extra={**(known.extra or {}), **(given.extra or {})} or None,
    )


def _row(post: Post) -> dict[str, Any]:
    return {
        "id": post.id,
        "text": post.text,
        "image": post.image,
        "picture_path": post.picture_path,
        "caption": post.caption,
        "role": post.role,
        "spans": post.spans or None,
        "extra": post.extra,
        "content_key": content_key(post.text, post.image),
    }
