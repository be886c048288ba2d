"""From raw text to the words that models point at and tag, and back to character offsets.

A post that is too long for one pass is read in overlapping windows, so none of it is dropped.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from itertools import accumulate
from typing import Any, NamedTuple, Protocol

import numpy as np

from labeler.backends.batching import map_by_length
from labeler.backends.inputs import Features
from labeler.core.posts import Span
from labeler.core.words import word_spans

WINDOW_TOKENS = 160
OVERLAP_TOKENS = 48
WORD_TOKENS = 12
_BATCH_WINDOWS = 32
_IN_NO_VOCABULARY = "\U0010fffd"


class Tokenizer(Protocol):
    """The part of a transformers tokenizer that is used here."""

    @property
    def unk_token_id(self) -> Any: ...

    def __call__(
        self, texts: list[str], /, *, add_special_tokens: bool, split_special_tokens: bool
    ) -> Any: ...


class Tag(IntEnum):
    """Where a word stands: outside any aspect, at the start of one, or further inside it."""

    OUTSIDE = 0
    BEGINS = 1
    INSIDE = 2


class Word(NamedTuple):
    start: int
    end: int
    tokens: list[int]


@dataclass(frozen=True, slots=True)
class Window:
    words: Sequence[Word]
    offset: int
    """How many of the post's words come before it."""
    owned: range
    """The words at which this window decides whether an aspect starts. The rest surround them."""
    caption: Sequence[int] = ()
    image_features: Features | None = None
    given: Sequence[range] = ()
    """The words of each aspect that it has to judge, where it is not to find them."""
    context: Sequence[int] = ()

    @property
    def size(self) -> int:
        return sum(len(word.tokens) for word in self.words) + len(self.caption) + len(self.context)

    def row(self, opening: int, closing: int) -> tuple[list[int], list[int]]:
        """The text's tokens between two special ones, and where each word's first token is."""
        tokens, starts = [opening], []
        for word in self.words:
            starts.append(len(tokens))
            tokens += word.tokens
        return [*tokens, closing], starts


def covering_words(words: Sequence[Word | Span], start: int, end: int) -> range:
    """The words that a span touches: a span inside a word is widened to it."""
    first = bisect_right(words, start, key=lambda word: word.end)
    return range(first, bisect_left(words, end, key=lambda word: word.start))


def tags_of(word_count: int, aspects: Iterable[range]) -> list[Tag]:
    tags = [Tag.OUTSIDE] * word_count
    for words in filter(None, aspects):
        tags[words.start : words.stop] = [Tag.BEGINS, *[Tag.INSIDE] * (len(words) - 1)]
    return tags


def split_words(text: str, tokenizer: Tokenizer) -> list[Word]:
    """Each word is tokenised alone after a space, so `#Paris` and `# Paris` read the same."""
    spans = word_spans(text)
    unknown, *pieces = token_ids([_IN_NO_VOCABULARY, *(text[x:y] for x, y in spans)], tokenizer)
    if unknown[1:] == [tokenizer.unk_token_id]:
        # SentencePiece gives the space a token of its own before a comma or a Japanese word.
        # Running text has none there, and a word is read at its first token.
        pieces = [tokens[1:] if tokens[:1] == unknown[:1] else tokens for tokens in pieces]
    return [
        # BERT's tokeniser drops invisible characters, which leaves some words with no token.
        Word(start, end, tokens[:WORD_TOKENS] or [tokenizer.unk_token_id])
        for (start, end), tokens in zip(spans, pieces, strict=True)
    ]


def token_ids(texts: Sequence[str], tokenizer: Tokenizer) -> list[list[int]]:
    """Tokenise as running text. A user's `</s>` stays text."""
    encoded = tokenizer(
        [" " + text for text in texts], add_special_tokens=False, split_special_tokens=True
    )
    return list(encoded["input_ids"])


def cut_into_windows(words: Sequence[Word]) -> Iterator[Window]:
    """Every word has exactly one window that owns it."""
    tokens_before = [0, *accumulate(len(word.tokens) for word in words)]
    first = first_owned = 0
    while first_owned < len(words):
        stop = bisect_right(tokens_before, tokens_before[first] + WINDOW_TOKENS) - 1
        following = bisect_left(tokens_before, tokens_before[stop] - OVERLAP_TOKENS)
        stop_owned = stop if stop == len(words) else (following + stop) // 2
        yield Window(words[first:stop], first, range(first_owned - first, stop_owned - first))
        first, first_owned = following, stop_owned


def rows_by_word(
    texts: Sequence[str],
    tokenizer: Tokenizer,
    read: Callable[[list[Window]], Iterable[Features]],
    width: int,
) -> list[Features]:
    """For each text, (words, width). `read` gives a row for each word of each window."""
    by_post = [[*cut_into_windows(split_words(text, tokenizer))] for text in texts]

    def run(windows: list[Window]) -> list[Features]:
        return [rows[x.owned] for rows, x in zip(read(windows), windows, strict=True)]

    flat = [window for windows in by_post for window in windows]
    parts = iter(map_by_length(run, flat, _BATCH_WINDOWS, lambda x: x.size))
    nothing = np.empty((0, width), np.float32)
    return [np.concatenate([nothing, *(next(parts) for _ in windows)]) for windows in by_post]
