"""Cutting a post into words, for the formats whose spans are whole words."""

from bisect import bisect_left
from collections.abc import Callable, Iterable
from itertools import pairwise

from labeler.core.posts import Aspect, Post, Span
from labeler.formats.output import Output, written_aspects


def tokenised(
    post: Post, split: Callable[[str], Iterable[Span]], output: Output
) -> tuple[list[str], list[tuple[range, Aspect]]]:
    """The words, and which of them each aspect is. Words also break at every aspect's edges."""
    text, aspects = post.text, written_aspects(post) or []
    edges = [edge for aspect in aspects for edge in aspect.span]
    words = [
        Span(opening + start, opening + end)
        for opening, closing in pairwise([0, *edges, len(text)])
        for start, end in split(text[opening:closing])
    ]
    natural = {edge for word in split(text) for edge in word}
    for aspect in aspects:
        if any(x not in natural and text[x - 1 : x + 1].isalnum() for x in aspect.span):
            output.lose(post, f"a word is cut in two, to hold {text[slice(*aspect.span)]!r}")
    starts = [word.start for word in words]
    placed = [(range(*(bisect_left(starts, edge) for edge in x.span)), x) for x in aspects]
    return [text[start:end] for start, end in words], placed
