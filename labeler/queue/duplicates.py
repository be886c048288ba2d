"""Telling near-duplicates, such as a retweet with a word added."""

import math
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Sequence

from labeler.core.posts import PICTURE_MARK, SHARED_WORDS, are_near_duplicates, plain_words

Texts = Callable[[Sequence[str]], Iterable[str]]
"""Gives the texts of the posts with these ids, in order, reading no more than are taken."""

_COMPARED_PER_WORD = 20


class SeenTexts:
    """A text may end in its picture's name. Texts under different pictures are no repeats."""

    def __init__(self, texts: Iterable[str] = ()) -> None:
        # Bounded, so that texts from one template cannot make the work quadratic.
        self._by_word: dict[str, deque[tuple[frozenset[str], str]]] = defaultdict(
            lambda: deque(maxlen=_COMPARED_PER_WORD)
        )
        for text in texts:
            self.admit(text)

    def admit(self, text: str) -> bool:
        """Remember a text, unless it is a near-duplicate of an earlier one. Say if it was new."""
        words, picture = frozenset(plain_words(text)), text.partition(PICTURE_MARK)[2]
        # Near-duplicates share one of their first few words in any fixed order. Long ones are rare.
        spare = len(words) - math.ceil(SHARED_WORDS * len(words))
        telling = sorted(words, key=lambda word: (-len(word), word))[: spare + 1]
        for other, its_picture in {each for word in telling for each in self._by_word[word]}:
            is_apart = picture and its_picture and picture != its_picture
            if not is_apart and are_near_duplicates(words, other):
                return False
        for word in telling:
            self._by_word[word].append((words, picture))
        return True
