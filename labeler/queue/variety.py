"""How much each post of a shortlist resembles those that were taken before it."""

from collections.abc import Sequence

import numpy as np

from labeler.core.posts import plain_words


class Variety:
    """Resemblance is the cosine of two posts' TF-IDF vectors, so rare words count most."""

    def __init__(self, texts: Sequence[str], taken: Sequence[str] = ()) -> None:
        self._cosines = np.zeros((0, 0))
        if texts:
            from sklearn.feature_extraction.text import TfidfVectorizer

            weighting = TfidfVectorizer(analyzer=plain_words, binary=True).fit([*texts, *taken])
            weighting.idf_ -= 1  # so that a word which every post has counts for nothing
            vectors = weighting.transform([*texts, *taken])
            self._cosines = (vectors @ vectors[: len(texts)].T).toarray()
        self.novelty = 1 - self._cosines[len(texts) :].max(0, initial=0)
        """From 1, with no word in common with a taken post, down to 0."""

    def take(self, index: int) -> None:
        np.minimum(self.novelty, 1 - self._cosines[index], out=self.novelty)
