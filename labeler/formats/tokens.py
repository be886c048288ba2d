"""Cutting a post into words, for the formats whose spans are whole words."""

from bisect import bisect_left
from collections.abc import Callable, Iterable
from itertools import pairwise

from labeler.core.posts import Aspect, Post, Span, explicit_spans
from labeler.formats.output import Output, written_aspects


def tokenised(
    post: Post, split: Callable[[str], Iterable[Span]], output: Output
) -> tuple[list[str], list[tuple[range, Aspect]]]:
    """The words, and which of them each explicit aspect is. Words also break at those edges."""
    text, aspects = post.text, [x for x in written_aspects(post) or () if not x.is_implicit]
    spans = explicit_spans(aspects)
    edges = [edge for span in spans for edge in span]
    words = [
        Span(opening + start, opening + end)
        for opening, closing in pairwise([0, *edges, len(text)])
        for start, end in split(text[opening:closing])
    ]
    natural = {edge for word in split(text) for edge in word}
    for span in spans:
        if any(x not in natural and text[x - 1 : x + 1].isalnum() for x in span):
            output.lose(post, f"a word is cut in two, to hold {text[slice(*span)]!r}")
    starts = [word.start for word in words]
    placed = [(range(*(bisect_left(starts, edge) for edge in x.span)), x) for x in aspects]
    return [text[start:end] for start, end in words], placed
