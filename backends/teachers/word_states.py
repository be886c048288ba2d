"""What two frozen encoders make of each word: the rows from which the span probe learns."""

import threading
from collections import OrderedDict
from collections.abc import Sequence
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray

from labeler.backends.inputs import FeatureCache, Features
from labeler.backends.teachers.regression import Penalties, Regression
from labeler.backends.teachers.spans import Tagger, open_entity_tagger, open_tagger, tags_in
from labeler.backends.teachers.starter import Kind, prior, starter_posts
from labeler.backends.words import Tag
from labeler.core.posts import digest
from labeler.settings import Settings, TeacherSettings

# The layers whose states are summed, in quarters of the way up. The entity tagger's top layer
# knows little besides its own answer.
_TAGGER_LAYERS = (2, 3, 4)
_ENTITY_LAYERS = (2, 3)
_DEFAULT_ENTITY_TAGGER = TeacherSettings().entity_tagger
_MEMORY_BYTES = 256 * 2**20  # about 4,000 tweets
_STARTER_PENALTIES = Penalties(weights=0.03, scale=1000, bias=0.1)
_TRUST_IN_ENTITIES: dict[Kind, float] = {"names": 0.5, "things": 0.0, "both": 0.0}

_Halves = NDArray[np.float16]
_States = tuple[_Halves, _Halves]
"""The entity tagger's answer and state at each word, and the tagger's state."""


class _Memory:
    """The states of the texts that were last used.

    At 3 kB a word they are too large for the database, and quick enough to compute again.
    """

    def __init__(self, most_bytes: int) -> None:
        self._room = most_bytes
        self._states: OrderedDict[str, _States] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, key: str) -> _States | None:
        with self._lock:
            if key in self._states:
                self._states.move_to_end(key)
            return self._states.get(key)

    def add(self, key: str, states: _States) -> None:
        with self._lock:
            if self._states.setdefault(key, states) is states:
                self._room -= sum(part.nbytes for part in states)
            while self._room < 0:
                self._room += sum(part.nbytes for part in self._states.popitem(last=False)[1])


_memory = _Memory(_MEMORY_BYTES)  # one for the process, so that a simulation's runs share it


class WordStates:
    def __init__(self, settings: Settings, cache: FeatureCache) -> None:
        self._settings = settings
        self._cache = cache
        self._models = f"{settings.teachers.entity_tagger} {settings.teachers.tagger}"

    def rows(self, texts: Sequence[str]) -> list[Features]:
        """For each text, a row per word: the entity tagger's answer, then three states.

        They are the two encoders' at this word, and the tagger's at the word before, which helps
        to tell the start of an aspect from its middle.
        """
        keys = {text: digest(self._models, text) for text in texts}
        known = {text: states for text, key in keys.items() if (states := _memory.get(key))}
        if new := [text for text in keys if text not in known]:
            entities = self._entity_tagger.states(new, _ENTITY_LAYERS)
            general = self._tagger.states(new, _TAGGER_LAYERS)
            for text, first, second in zip(new, entities, general, strict=True):
                known[text] = first.astype(np.float16), second[:, len(Tag) :].astype(np.float16)
                _memory.add(keys[text], known[text])
        return [_joined(*known[text]) for text in texts]

    def prior(self, kind: Kind) -> Regression:
        return prior(self.prior_name(kind), len(Tag), lambda: self.fit_prior(kind), self._cache)

    def prior_name(self, kind: Kind) -> str:
        return f"{kind} {self._models}"

    def fit_prior(self, kind: Kind) -> Regression:
        posts = starter_posts(kind)
        rows = np.concatenate(self.rows([post.text for post in posts]))
        wanted = [tag for post in posts for tag in tags_in(post.text, post.given_spans)]
        if kind == "names" and self._settings.teachers.entity_tagger != _DEFAULT_ENTITY_TAGGER:
            # The user chose it for the names that it finds, perhaps in another language.
            return Regression.untaught(rows, len(Tag))
        untaught = Regression.untaught(rows, len(Tag), _TRUST_IN_ENTITIES[kind])
        return untaught.fitted(rows, wanted, _STARTER_PENALTIES)

    @cached_property
    def _entity_tagger(self) -> Tagger:
        return open_entity_tagger(self._settings)

    @cached_property
    def _tagger(self) -> Tagger:
        return open_tagger(self._settings)


def _joined(entities: _Halves, general: _Halves) -> Features:
    before = np.zeros_like(general)
    before[1:] = general[:-1]
    # torch widens half-precision numbers several times faster than numpy does.
    return torch.from_numpy(np.hstack([entities, general, before])).float().numpy()
