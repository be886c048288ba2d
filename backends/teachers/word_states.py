"""What frozen encoders make of each word: the rows from which the probes learn."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray

from labeler.backends.inputs import FeatureCache, Features
from labeler.backends.teachers.regression import Penalties, Regression
from labeler.backends.teachers.sentence_encoder import SentenceEncoder
from labeler.backends.teachers.spans import Tagger, open_entity_tagger, open_tagger, tags_in
from labeler.backends.teachers.starter import Kind, other_languages_digest, prior, starter_posts
from labeler.backends.words import Tag
from labeler.core.posts import digest
from labeler.settings import Settings, TeacherSettings

# The layers whose states are summed, in quarters of the way up. The entity tagger's top layer
# knows little besides its own answer.
_TAGGER_LAYERS = (2, 3, 4)
_ENTITY_LAYERS = (2, 3)
_DEFAULT_ENTITY_TAGGER = TeacherSettings().entity_tagger
_ONE_STANDARD_POST_IN = 20
_MEMORY_BYTES = 256 * 2**20  # about 4,000 tweets
_STARTER_PENALTIES = Penalties(weights=0.03, scale=1000, bias=0.1)
_TRUST_IN_ENTITIES: dict[Kind, float] = {"names": 0.5, "things": 0.0, "both": 0.0}

_Halves = NDArray[np.float16]


class _Memory:
    """The states of the texts that were last used.

    At 3 kB a word they are too large for the database, and quick enough to compute again.
    """

    def __init__(self, most_bytes: int) -> None:
        self._room = most_bytes
        self._states: OrderedDict[str, _Halves] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, key: str) -> _Halves | None:
        with self._lock:
            if key in self._states:
                self._states.move_to_end(key)
            return self._states.get(key)

    def add(self, key: str, states: _Halves) -> None:
        with self._lock:
            if self._states.setdefault(key, states) is states:
                self._room -= states.nbytes
            while self._room < 0:
                self._room += self._states.popitem(last=False)[1].nbytes


_memory = _Memory(_MEMORY_BYTES)  # one for the process, so that a simulation's runs share it


class WordStates:
    def __init__(self, settings: Settings, cache: FeatureCache) -> None:
        self._settings = settings
        self._cache = cache
        self._is_multilingual = settings.labelling.scheme.is_multilingual

    def rows(self, texts: Sequence[str]) -> list[Features]:
        """For each text, a row per word: the entity tagger's answer, then three states.

        They are the two encoders' at this word, and the tagger's at the word before, which helps
        to tell the start of an aspect from its middle. With no entity tagger the answer is all 0,
        and there are two states.
        """
        general = self._general(texts)
        if name := self._settings.teachers.entity_tagger:
            entities = _remembered(
                f"entities {name}", texts, lambda x: self._entity_tagger.states(x, _ENTITY_LAYERS)
            )
        else:
            entities = [np.zeros((len(each), len(Tag)), np.float16) for each in general]
        return [*map(_joined, entities, general, strict=True)]

    def uses(self, texts: Sequence[str]) -> list[Features]:
        """For each text, the tagger's state at each word, standardised: how the word is used."""
        mean, spread = self._standard
        return [(_widened(each) - mean) / spread for each in self._general(texts)]

    @cached_property
    def _standard(self) -> tuple[Features, Features]:
        """Otherwise a few large numbers in each state would drown the rest."""
        texts = [post.text for post in starter_posts("both")[::_ONE_STANDARD_POST_IN]]
        states = _widened(np.concatenate(self._general(texts)))
        return states.mean(0), states.std(0) + 1e-4

    def _general(self, texts: Sequence[str]) -> list[_Halves]:
        # A multilingual vocabulary cuts most words up, and their first piece says little.
        whole = self._is_multilingual
        name = f"words {self._settings.teachers.tagger} {whole}"
        found = _remembered(
            name, texts, lambda x: self._tagger.states(x, _TAGGER_LAYERS, whole_words=whole)
        )
        return [each[:, len(Tag) :] for each in found]

    def meanings(self, texts: Sequence[str]) -> list[Features]:
        """For each text, a row per word from the sentence encoder."""
        name = f"meanings {self._settings.teachers.categories}"
        return [
            *map(_widened, _remembered(name, texts, lambda x: self._sentence_encoder.states(x)))
        ]

    def prior(self, kind: Kind) -> Regression:
        return prior(self.prior_name(kind), len(Tag), lambda: self.fit_prior(kind), self._cache)

    def prior_name(self, kind: Kind) -> str:
        names = self._settings.teachers
        name = f"{kind} {names.entity_tagger} {names.tagger}"
        return f"{name} {other_languages_digest()}" if self._is_multilingual else name

    def fit_prior(self, kind: Kind) -> Regression:
        posts = starter_posts(kind, multilingual=self._is_multilingual)
        rows = np.concatenate(self.rows([post.text for post in posts]))
        wanted = [tag for post in posts for tag in tags_in(post.text, post.given_spans)]
        if kind == "names" and self._settings.teachers.entity_tagger not in (
            "",
            _DEFAULT_ENTITY_TAGGER,
        ):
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

    @cached_property
    def _sentence_encoder(self) -> SentenceEncoder:
        return SentenceEncoder(self._settings.teachers.categories, self._settings.model.device)


def _remembered(
    model: str, texts: Sequence[str], read: Callable[[list[str]], list[Features]]
) -> list[_Halves]:
    keys = {text: digest(model, text) for text in texts}
    known = {text: states for text, key in keys.items() if (states := _memory.get(key)) is not None}
    if new := [text for text in keys if text not in known]:
        for text, rows in zip(new, read(new), strict=True):
            known[text] = rows.astype(np.float16)
            _memory.add(keys[text], known[text])
    return [known[text] for text in texts]


def _joined(entities: _Halves, general: _Halves) -> Features:
    before = np.zeros_like(general)
    before[1:] = general[:-1]
    return _widened(np.hstack([entities, general, before]))


def _widened(states: _Halves) -> Features:
    """torch does it several times faster than numpy."""
    return torch.from_numpy(states).float().numpy()
