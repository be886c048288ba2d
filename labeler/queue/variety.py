"""How much each post of a shortlist resembles those that were taken before it."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from labeler.core.posts import plain_words


class Variety:
    """Resemblance is the cosine of two posts' words, weighted by their rarity in the shortlist."""

    def __init__(self, texts: Sequence[str], taken: Iterable[str] = ()) -> None:
        holders = defaultdict(list)
        for index, text in enumerate(texts):
            for word in set(plain_words(text)):
                holders[word].append(index)
        self._holders = {word: np.array(each) for word, each in holders.items()}
        self._unheard_of = math.log(len(texts) + 1) ** 2
        self._weights = {x: math.log((len(texts) + 1) / len(y)) ** 2 for x, y in holders.items()}
        squares = np.full(len(texts), 1e-9)
        for word in sorted(holders):
            squares[self._holders[word]] += self._weights[word]
        self._lengths = np.sqrt(squares)
        self.novelty = np.ones(len(texts))
        """From 1, with no word in common with a taken post, down to 0."""
        for text in taken:
            self.take(text)

    def take(self, text: str) -> None:
        shared, square = np.zeros(len(self.novelty)), 1e-9
        for word in sorted(set(plain_words(text))):  # sorted, or sums would vary between processes
            square += self._weights.get(word, self._unheard_of)
            if word in self._holders:
                shared[self._holders[word]] += self._weights[word]
        np.minimum(self.novelty, 1 - shared / self._lengths / math.sqrt(square), out=self.novelty)
