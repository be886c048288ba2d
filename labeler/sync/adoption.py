"""Which post a Label Studio task holds. A task that the team made becomes a post of its own."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlsplit

from sqlalchemy import Connection

from labeler.core.posts import Post, is_storable
from labeler.core.studio_results import POST_ID_KEY
from labeler.pictures.decode import (
    embedded_name,
    inline_picture,
    is_inline,
    keep_picture,
    short_name,
)
from labeler.store import links, posts
from labeler.store.links import KnownTask, Link
from labeler.store.merge import merge_posts
from labeler.studio.layout import Layout
from labeler.studio.payloads import StudioTask


def known_posts(
    connection: Connection,
    layout: Layout,
    tasks: Sequence[StudioTask],
    known: Mapping[int, KnownTask],
) -> dict[int, Post]:
    """The stored post of each task that names one, or was tied to one, and still has its text."""
    named = {
        # Of the two, the post that it was tied to comes last, and so wins.
        task.id: [
            str(task.data.get(POST_ID_KEY)),
            (task.id in known and known[task.id].post_id) or "",
        ]
        for task in tasks
    }
    usable = {name for names in named.values() for name in names if is_storable(name)}
    stored = posts.posts_by_id(connection, usable)
    return {
        task.id: post
        for task in tasks
        for name in named[task.id]
        if (post := stored.get(name)) and post.text == layout.text_of(task.data)
    }


def adopt(
    connection: Connection, link: Link, layout: Layout, tasks: Sequence[StudioTask], pictures: Path
) -> tuple[dict[int, Post], dict[int, str]]:
    """Store the tasks' posts. Return them by task id, and why each other task is no post."""
    new, contents, problems = {}, {}, {}
    for task in tasks:
        try:
            new[task.id], contents[task.id] = _named_picture(layout.post_in(task.data), link)
        except ValueError as error:
            problems[task.id] = str(error)
    for task_id, is_removed in zip(
        [*new], links.were_removed(connection, [*new.values()]), strict=True
    ):
        if is_removed:
            problems[task_id] = "its post was removed"
            del new[task_id]
        elif content := contents[task_id]:
            path = keep_picture(pictures, embedded_name(content), content)
            new[task_id] = replace(new[task_id], picture_path=path)
    merged = merge_posts(connection, _with_free_ids(connection, new.values()), link_id=link.id)
    return {task_id: post for task_id, (post, _) in zip(new, merged, strict=True)}, problems


def _named_picture(post: Post, link: Link) -> tuple[Post, bytes | None]:
    """Also return the picture if it is inside the task. A task never names a file on our disk."""
    if post.image is None:
        return post, None
    name, content = inline_picture(post.image) if is_inline(post.image) else (post.image, None)
    # Label Studio at https://host/studio calls an upload /studio/data/upload/1/a.jpg.
    path = urlsplit(link.url).path
    if name and name.startswith(f"{path}/data/"):
        name = name.removeprefix(path)
    return replace(post, image=name and short_name(name)), content


def _with_free_ids(connection: Connection, new: Collection[Post]) -> list[Post]:
    """A post whose id belongs to another text keeps it as a column, and gets an id of ours."""
    stored = posts.posts_by_id(connection, {post.id for post in new})
    texts = {post.id: post.text for post in stored.values()}
    return [
        replace(post, id="", extra={**(post.extra or {}), "original_id": post.id})
        if post.id and texts.setdefault(post.id, post.text) != post.text
        else post
        for post in new
    ]
