"""The span teacher for a full retrain: taggers that are fine-tuned on the labels."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from labeler.backends.fitting import seeded
from labeler.backends.inputs import FeatureCache, Features, ModelInput
from labeler.backends.teachers.spans import Tagger, open_entity_tagger, open_tagger
from labeler.backends.words import Tag
from labeler.core.posts import Post, digest
from labeler.core.progress import Progress, silent
from labeler.settings import Settings

_CHUNK = 256


class TunedTaggers:
    """It needs at least one label. Nothing is loaded for texts in the cache."""

    def __init__(
        self, settings: Settings, cache: FeatureCache, progress: Progress = silent
    ) -> None:
        self._settings = settings
        self._names = settings.teachers
        self._cache = cache
        self._progress = progress
        self._labelled: list[Post] = []

    def fit(self, labelled: Sequence[ModelInput]) -> None:
        self._labelled = [item.post for item in labelled]

    @cached_property
    def _taggers(self) -> list[Tagger]:
        seed = self._settings.training.seed
        with seeded(seed):
            taggers = [open_entity_tagger(self._settings)] if self._names.entity_tagger else []
            taggers.append(open_tagger(self._settings))
            for tagger in taggers:
                tagger.adapt(self._labelled, seed, self._progress)
        return taggers

    def tags(self, items: Sequence[ModelInput]) -> list[Features]:
        """The taggers' mean belief. It is cached under everything that they were made from."""
        posts = [item.post for item in items]
        spans = [(post.text, post.given_spans) for post in self._labelled]
        lessons = digest(self._settings.training.seed, spans)
        origin = f"{self._names.entity_tagger} {self._names.tagger} {lessons}"
        texts = {digest(post.text): post.text for post in posts}

        def tag(missing: Sequence[str]) -> dict[str, Features]:
            opinions = [tagger.tag([texts[key] for key in missing]) for tagger in self._taggers]
            return {key: np.mean(each, 0) for key, *each in zip(missing, *opinions, strict=True)}

        keys = sorted(texts, key=lambda key: len(texts[key]))
        known = self._cache(origin, keys, tag, _CHUNK, "Finding aspects", self._progress)
        return [known[digest(post.text)].reshape(-1, len(Tag)) for post in posts]
