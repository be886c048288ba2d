"""The texts and posts that a program hands to `predict`, made ready for a model."""

import logging
import os
from collections.abc import Iterable, Iterator, Sized
from dataclasses import replace
from itertools import islice
from pathlib import Path

from labeler.core.errors import LabelerError
from labeler.core.posts import MAX_TEXT_LENGTH, Post, is_storable, row_id, with_checked_spans
from labeler.core.tasks import Task
from labeler.pictures.decode import is_remote

logger = logging.getLogger(__name__)

CHUNK_POSTS = 256


def chunks_of_posts(
    given: Iterable[str | Post], task: Task, images: str | Path | None, size: int = CHUNK_POSTS
) -> Iterator[list[Post]]:
    """A generator may be slow or endless, so its chunks start at one post and then double."""
    if images and not Path(images).is_dir():
        raise LabelerError(f"images={str(images)!r} is not a folder. Check the path.")
    posts = (_with_picture(_as_post(x, n, task), Path(images or "")) for n, x in enumerate(given))
    count = size if isinstance(given, Sized) else 1
    while chunk := [*islice(posts, count)]:
        yield chunk
        count = min(2 * count, size)


def _as_post(item: object, index: int, task: Task) -> Post:
    text = item.text if isinstance(item, Post) else item
    if not isinstance(text, str):
        raise LabelerError(f"Item {index} is {text!r:.40}. Give a string or a labeler.Post.")
    if len(text) > MAX_TEXT_LENGTH:
        raise LabelerError(f"Item {index} has over {MAX_TEXT_LENGTH:,} characters. Split it.")
    if not is_storable(text):
        raise LabelerError(f"Item {index} holds a NUL or half an emoji. Correct its text.")
    if isinstance(item, Post):
        return with_checked_spans(item) if task.spans_are_given else item
    if task.spans_are_given:
        raise LabelerError(
            f"A {task} model judges the aspects that come with a post. "
            "Give Post(id, text, spans=(Span(start, end),)) in place of a string."
        )
    return Post(row_id(Post("", text), 0), text)


def _with_picture(post: Post, folder: Path) -> Post:
    if not post.image or post.picture_path or is_remote(post.image):
        return post
    if os.path.isfile(path := folder / post.image):  # noqa: PTH113, since Path raises for a long name
        return replace(post, picture_path=str(path.absolute()))
    logger.warning("Going on without the picture %.200s. images= names its folder.", path)
    return post
