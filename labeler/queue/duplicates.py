"""Telling near-duplicates, such as a retweet with a word added."""

import math
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Sequence

from labeler.core.posts import plain_words

Texts = Callable[[Sequence[str]], Iterable[str]]
"""Gives the texts of the posts with these ids, in order, reading no more than are taken."""

_SHARED_WORDS = 0.8
_COMPARED_PER_WORD = 20


class SeenTexts:
    """Two texts are near-duplicates if four fifths of the words in either are in both."""

    def __init__(self, texts: Iterable[str] = ()) -> None:
        # Bounded, so that texts from one template cannot make the work quadratic.
        self._by_word: dict[str, deque[frozenset[str]]] = defaultdict(
            lambda: deque(maxlen=_COMPARED_PER_WORD)
        )
        for text in texts:
            self.admit(text)

    def admit(self, text: str) -> bool:
        """Remember a text, unless it is a near-duplicate of an earlier one. Say if it was new."""
        words = frozenset(plain_words(text))
        # Near-duplicates share one of their first few words in any fixed order. Long ones are rare.
        spare = len(words) - math.ceil(_SHARED_WORDS * len(words))
        telling = sorted(words, key=lambda word: (-len(word), word))[: spare + 1]
        for other in {each for word in telling for each in self._by_word[word]}:
            shared = len(words & other)
            if shared >= _SHARED_WORDS * (len(words) + len(other) - shared):
                return False
        for word in telling:
            self._by_word[word].append(words)
        return True
