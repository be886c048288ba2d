"""Which post a Label Studio task holds. A task that the team made becomes a post of its own."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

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
    new, problems = {}, {}
    for task in tasks:
        try:
            new[task.id] = post_of_task(layout, task)
        except ValueError as error:
            problems[task.id] = str(error)
    removed = links.were_removed(connection, [*new.values()])
    problems |= {x: "its post was removed" for x, gone in zip(new, removed, strict=True) if gone}
    wanted = [task for task in tasks if task.id not in problems]
    merged = merge_posts(
        connection, [_with_picture(new[x.id], layout, x, pictures) for x in wanted]
    )
    return {task.id: post for task, (post, _) in zip(wanted, merged, strict=True)}, problems


def post_of_task(layout: Layout, task: StudioTask) -> Post:
    """Raises ValueError, with the cause, if the task holds no post."""
    text, image = layout.text_of(task.data), layout.image_of(task.data)
    if text is None:
        raise ValueError("it has no text that can be used")
    name = inline_picture(image)[0] if image and is_inline(image) else image
    return Post("", text, name and short_name(name))


def _with_picture(post: Post, layout: Layout, task: StudioTask, pictures: Path) -> Post:
    """Keep a picture that is inside the task. A task never names a file on our disk."""
    image = layout.image_of(task.data)
    content = inline_picture(image)[1] if image and is_inline(image) else None
    path = keep_picture(pictures, embedded_name(content), content) if content else None
    return replace(post, picture_path=path)
