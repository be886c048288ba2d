"""The span teacher for a full retrain: the probe, and taggers that are fine-tuned on the labels."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from labeler.backends.fitting import seeded
from labeler.backends.inputs import FeatureCache, Features, ModelInput
from labeler.backends.teachers.probe import SpanProbe
from labeler.backends.teachers.spans import Tagger, open_entity_tagger, open_tagger
from labeler.backends.teachers.starter import prior_key, starter_posts
from labeler.backends.words import Tag
from labeler.core.posts import Post, digest
from labeler.core.progress import Progress, silent
from labeler.settings import Settings

_CHUNK = 256
# Where they disagree, their mean is near a half. Such a word is worth marking more often than not.
_LEAN = np.array([1, 1.5, 1.5], np.float32)


class TunedTaggers:
    """It needs at least one label. Nothing is loaded for texts in the cache.

    The tagger learns the starter set and then the labels, and the probe has half the say. For names
    an entity tagger takes the place of the probe and the starter set, since it knows far more.
    """

    def __init__(
        self, probe: SpanProbe, settings: Settings, cache: FeatureCache, progress: Progress = silent
    ) -> None:
        self._probe = probe
        self._settings = settings
        self._names = settings.teachers
        self._cache = cache
        self._progress = progress
        self._labelled: list[Post] = []

    def fit(self, labelled: Sequence[ModelInput]) -> None:
        self._labelled = [item.post for item in labelled]
        self._probe.sample = [post.text for post in self._labelled]
        self._probe.fit(labelled)

    @cached_property
    def _taggers(self) -> list[Tagger]:
        settings = self._settings
        with seeded(settings.training.seed):
            if self._finds_entities():
                taggers, first = [open_entity_tagger(settings), open_tagger(settings)], []
            else:
                taggers = [open_tagger(settings)]
                multilingual = settings.labelling.scheme.is_multilingual
                first = starter_posts(self._probe.kind(), multilingual=multilingual)
            for tagger in taggers:
                tagger.adapt(self._labelled, settings.training.seed, self._progress, first=first)
        return taggers

    def _finds_entities(self) -> bool:
        return bool(self._names.entity_tagger) and self._probe.kind() == "names"

    def tags(self, items: Sequence[ModelInput]) -> list[Features]:
        """Their joint belief. It is cached under everything that they were made from."""
        spans = [(post.text, post.given_spans) for post in self._labelled]
        scheme = self._settings.scheme
        lessons = digest(self._settings.training.seed, scheme.aspects, scheme.language, spans)
        origin = prior_key(f"{self._names.entity_tagger} {self._names.tagger} {lessons}")
        by_key = {digest(item.post.text): item for item in items}

        def tag(missing: Sequence[str]) -> dict[str, Features]:
            some = [by_key[key] for key in missing]
            opinions = (tagger.tag([item.post.text for item in some]) for tagger in self._taggers)
            found = [np.mean(each, 0) for each in zip(*opinions, strict=True)]
            if not self._finds_entities():
                found = [*map(_joint, found, self._probe.tags(some), strict=True)]
            return dict(zip(missing, found, strict=True))

        keys = sorted(by_key, key=lambda key: len(by_key[key].post.text))
        known = self._cache(origin, keys, tag, _CHUNK, "Finding aspects", self._progress)
        return [known[digest(item.post.text)].reshape(-1, len(Tag)) for item in items]


def _joint(tuned: Features, probed: Features) -> Features:
    leaning = _LEAN * (tuned + probed)
    chances: Features = leaning / leaning.sum(1, keepdims=True)
    return chances
