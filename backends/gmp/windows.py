"""From raw text to the words that GMP points at, and back to character offsets.

A post that is too long for one pass is read in overlapping windows, so none of it is dropped.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple

import regex
from transformers import PreTrainedTokenizerBase

from labeler.backends.inputs import Features
from labeler.posts import Aspect, Sentiment

WINDOW_TOKENS = 160
OVERLAP_TOKENS = 48
WORD_TOKENS = 12
CAPTION_TOKENS = 24

# A link, a run of letters and digits, or any other single grapheme. Scripts written without
# spaces go by the character, since a run of them is a whole clause.
_WORD = regex.compile(
    r"https?://[!-~]+|[[\p{L}\p{N}\p{M}_]--[\p{Han}\p{Hiragana}\p{Katakana}]]+|(?=\S)\X", regex.V1
)


class Word(NamedTuple):
    start: int
    end: int
    tokens: list[int]


class Triple(NamedTuple):
    """An aspect as GMP writes it: its first and last word in a window, and its sentiment."""

    first: int
    last: int
    sentiment: Sentiment


@dataclass(frozen=True, slots=True)
class Window:
    words: Sequence[Word]
    owned: range
    """The words at which this window decides whether an aspect starts. The rest are context."""
    caption: Sequence[int] = ()
    image_features: Features | None = None

    @property
    def size(self) -> int:
        return sum(len(word.tokens) for word in self.words) + len(self.caption)

    def triples(self, aspects: Sequence[Aspect]) -> list[Triple]:
        """The aspects that lie in this window, widened to whole words."""
        starts = [word.start for word in self.words]
        ends = [word.end for word in self.words]
        triples: list[Triple] = []
        for aspect in aspects:
            if starts[0] <= aspect.start and aspect.end <= ends[-1]:
                first, last = bisect_right(ends, aspect.start), bisect_left(starts, aspect.end) - 1
                # Two aspects inside one word become the same span, which can be written only once.
                if first <= last and (not triples or first > triples[-1].last):
                    triples.append(Triple(first, last, aspect.sentiment))
        return triples


def split_words(text: str, tokenizer: PreTrainedTokenizerBase) -> list[Word]:
    """Each word is tokenised alone after a space, so `#Paris` and `# Paris` read the same."""
    matches = list(_WORD.finditer(text))
    if not matches:
        return []
    pieces = token_ids([match.group() for match in matches], tokenizer)
    return [
        Word(match.start(), match.end(), tokens[:WORD_TOKENS])
        for match, tokens in zip(matches, pieces, strict=True)
    ]


def token_ids(texts: Sequence[str], tokenizer: PreTrainedTokenizerBase) -> list[list[int]]:
    """Tokenise as running text. A user's `</s>` stays text."""
    encoded = tokenizer(
        [" " + text for text in texts], add_special_tokens=False, split_special_tokens=True
    )
    return list(encoded["input_ids"])


def cut_into_windows(words: Sequence[Word]) -> Iterator[tuple[Sequence[Word], range]]:
    """Yield each window's words and which of them it owns. Every word has exactly one owner."""
    tokens_before = [0, *accumulate(len(word.tokens) for word in words)]
    first = first_owned = 0
    while first_owned < len(words):
        stop = bisect_right(tokens_before, tokens_before[first] + WINDOW_TOKENS) - 1
        following = bisect_left(tokens_before, tokens_before[stop] - OVERLAP_TOKENS)
        stop_owned = stop if stop == len(words) else (following + stop) // 2
        yield words[first:stop], range(first_owned - first, stop_owned - first)
        first, first_owned = following, stop_owned
