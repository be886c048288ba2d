"""Contexts: generated background about a post (WisdoM, section 4.2)."""

import re
from typing import NamedTuple

from labeler.core.posts import Post, one_line

MAX_CONTEXT_LENGTH = 20_000
_POST_CHARACTERS = 1000
_WHOLE_SENTENCES = re.compile(r".*[.!?。][\"'’”)]?(?= |$)")


class Source(NamedTuple):
    generator: str
    template: str
    """Its name and a hash of its words, so that editing a template gives new contexts."""


IMPORTED = Source("imported", "imported")


class Context(NamedTuple):
    post_id: str
    source: Source
    text: str


def request_about(post: Post, template: str) -> str:
    """The caption stands in for a picture that is not on this machine."""
    shown = f"Its picture: {post.caption}\n" if post.caption and not post.picture_path else ""
    return f"{template}\n\n{shown}Post: {post.text[:_POST_CHARACTERS]}"


def finished(generated: str) -> str:
    """Drop the sentence that the token limit cut off, unless it is most of the text."""
    text = one_line(generated[:MAX_CONTEXT_LENGTH])
    whole = _WHOLE_SENTENCES.match(text)
    return whole[0] if whole and 2 * len(whole[0]) >= len(text) else text
