"""What stands in for GMP in a fast simulation. It learns in a second, where GMP takes minutes."""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from itertools import accumulate

import numpy as np

from labeler.backends.inputs import Features
from labeler.backends.teachers.panel import CHUNK, Teachers
from labeler.backends.teachers.regression import Evidence, Regression
from labeler.backends.teachers.spans import Tagger
from labeler.backends.teachers.t5 import T5Reader
from labeler.backends.words import Tag, covering_words, tags_of
from labeler.core.posts import Post, digest, word_spans

_STATE_PENALTY = 0.3  # chosen on Twitter's dev posts


class Understudy(Teachers):
    """The teachers, with a regression on the entity tagger's states in place of fine-tuning.

    No network changes, so all that they compute is cached across labels, strategies and seeds.
    """

    # A simulation makes hundreds of understudies, which share one copy of each network.
    _open_reader = staticmethod(lru_cache(1)(T5Reader))
    _open_tagger = staticmethod(lru_cache(1)(Tagger))

    def _tags(self, posts: Sequence[Post]) -> list[Features]:
        states = self._states(posts)
        chances = self._probe.chances([Evidence(row) for each in states for row in each])
        return np.split(chances, [*accumulate(map(len, states))])[:-1]

    @cached_property
    def _probe(self) -> Regression:
        wanted: list[int] = []
        for post in self._labelled:
            words = word_spans(post.text)
            wanted += tags_of(len(words), (covering_words(words, *x) for x in post.given_spans))
        probe = Regression((0.0,) * len(Tag), _STATE_PENALTY)
        probe.fit([Evidence(row) for each in self._states(self._labelled) for row in each], wanted)
        return probe

    def _states(self, posts: Sequence[Post]) -> list[Features]:
        texts = {digest(post.text): post.text for post in posts}

        def read(missing: Sequence[str]) -> dict[str, Features]:
            return dict(zip(missing, self._tagger.states([texts[x] for x in missing]), strict=True))

        keys = sorted(texts, key=lambda key: len(texts[key]))
        origin = f"{self._names.entity_tagger} states"
        known = self._cache(origin, keys, read, CHUNK, "Finding aspects", self._progress)
        return [known[digest(x.text)].reshape(len(word_spans(x.text)), -1) for x in posts]

    @cached_property
    def _tagger(self) -> Tagger:
        name = self._names.entity_tagger
        return self._open_tagger(name, "teachers.entity_tagger", self._settings.model.device)
