"""What stands in for GMP in a fast simulation. It learns in a second, where GMP takes minutes."""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from itertools import accumulate

import numpy as np

from labeler.backends.inputs import FeatureCache, Features, ModelInput
from labeler.backends.teachers.panel import Teachers
from labeler.backends.teachers.regression import Evidence, Regression
from labeler.backends.teachers.sentiments import SentimentTeacher
from labeler.backends.teachers.spans import Tagger
from labeler.backends.teachers.t5 import T5Reader
from labeler.backends.teachers.taggers import CHUNK, TunedTaggers
from labeler.backends.words import Tag, covering_words, tags_of
from labeler.core.posts import Post, digest, word_spans
from labeler.core.progress import silent
from labeler.settings import Settings

_STATE_PENALTY = 0.3  # chosen on Twitter's dev posts


# A simulation makes hundreds of understudies, which share one copy of each network.
_open_reader, _open_tagger = lru_cache(1)(T5Reader), lru_cache(1)(Tagger)


def understudy(settings: Settings, cache: FeatureCache, labelled: Sequence[ModelInput]) -> Teachers:
    labels = SentimentTeacher(settings, cache, silent, _open_reader)
    return Teachers(settings, cache, labelled, spans=SpanProbe(settings, cache), labels=labels)


class SpanProbe(TunedTaggers):
    """A regression on the entity tagger's states, which are cached whatever the labels."""

    def tags(self, items: Sequence[ModelInput]) -> list[Features]:
        states = self._states([item.post for item in items])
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
        return _open_tagger(name, "teachers.entity_tagger", self._settings.model.device)
