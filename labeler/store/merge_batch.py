"""The reads and writes behind `merge`, a batch of rows at a time."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, bindparam, select

from labeler.core.posts import Post, content_key, plain_words, words_key
from labeler.store.database import chunks, insert_many, upsert
from labeler.store.posts import POST_COLUMNS, post_of_row, stored_path
from labeler.store.predictions import forget_predictions
from labeler.store.tables import posts, text_groups


class Group(NamedTuple):
    role: str
    held_as: str | None
    is_given: bool


class Batch:
    """Some rows' posts and text groups: read once, changed in memory, and written once."""

    def __init__(self, connection: Connection, incoming: Sequence[Post]) -> None:
        self._connection = connection
        self._words = {post.text: plain_words(post.text) for post in incoming}
        self.key_of = {text: words_key(words) for text, words in self._words.items()}
        self.keys = [self.key_of[post.text] for post in incoming]
        group = text_groups.c
        query = select(group.key, group.role, group.given_as, group.near)
        rows = connection.execute(query.where(group.key.in_({*self.keys})))
        self.groups = {key: Group(role, x or near, bool(x)) for key, role, x, near in rows}
        self.new_groups: dict[str, str] = {}
        """Key to text."""
        self.held: set[str] = set()
        """Keys of the groups that have just been given as dev or test."""
        self.posts: dict[str, Post] = {}
        self.new: dict[str, bool] = {}
        """Id to whether it shares its label with its twins."""
        self.changed: dict[str, Post] = {}
        """As they were."""
        self.matched: set[str] = set()
        self.of_tasks: list[str] = []

    def load(self, condition: ColumnElement[bool]) -> None:
        query = select(*POST_COLUMNS, posts.c.role).where(condition).order_by(posts.c.position)
        rows = self._connection.execute(query).all()
        self.posts = {row[0]: post_of_row(self._connection, row) for row in rows}

    def write(self, import_id: int | None) -> None:
        self._write_groups(import_id)
        if self.new:
            insert_many(
                self._connection,
                posts,
                [self._new_row(x, y, import_id) for x, y in self.new.items()],
            )
        for ids in chunks(self.of_tasks):
            self._connection.execute(
                posts.update().where(posts.c.id.in_(ids)).values(shares_label=False)
            )
        if self.changed:
            save_attachments(
                self._connection,
                {x: attachments(self._connection, self.posts[x]) for x in self.changed},
            )

    def _new_row(self, post_id: str, shares_label: bool, import_id: int | None) -> dict[str, Any]:
        post = self.posts[post_id]
        return attachments(self._connection, post) | {
            "id": post_id,
            "text": post.text,
            "role": post.role,
            "text_key": self.key_of[post.text],
            "shares_label": shares_label,
            "import_id": import_id,
        }

    def _write_groups(self, import_id: int | None) -> None:
        def row(key: str) -> dict[str, Any]:
            role, held_as, _ = self.groups[key]
            return {
                "key": key,
                "role": role,
                "given_as": held_as,
                "given_by": held_as and import_id,
            }

        upsert(self._connection, text_groups, [*map(row, self.held - self.new_groups.keys())])
        if self.new_groups:
            from labeler.core.near_duplicates import sketches  # it loads numpy

            made = sketches(self._words[text] for text in self.new_groups.values())
            rows = [row(x) | {"sketch": y} for x, y in zip(self.new_groups, made, strict=True)]
            insert_many(self._connection, text_groups, rows)


def attachments(connection: Connection, post: Post) -> dict[str, Any]:
    """The columns that a later row can change."""
    return {
        "image": post.image,
        "picture_path": post.picture_path and stored_path(connection, post.picture_path),
        "caption": post.caption,
        "spans": post.spans or None,
        "extra": post.extra,
        "content_key": content_key(post.text, post.image),
    }


def save_attachments(connection: Connection, by_post: dict[str, dict[str, Any]]) -> None:
    rows = [columns | {"post_id": post_id} for post_id, columns in by_post.items()]
    connection.execute(posts.update().where(posts.c.id == bindparam("post_id")), rows)
    forget_predictions(connection, by_post)
