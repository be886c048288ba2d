"""The three kinds of frozen model that can read a post for the label teacher.

Each keeps readings that depend on no label, and makes of them a row for the regression: its own
logit for each of the scheme's labels, and then its states.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
from sklearn.preprocessing import normalize
from transformers import AutoConfig

from labeler.backends.inputs import Features, Request
from labeler.backends.runtime import loading
from labeler.backends.teachers.label_names import sentiment_named_in, with_mixed_feelings
from labeler.backends.teachers.questions import (
    Excerpt,
    Wording,
    excerpt_of,
    in_letters_of_t5,
    label_in_words,
)
from labeler.backends.teachers.regression import Penalties, Regression
from labeler.backends.teachers.sentence_encoder import SentenceEncoder
from labeler.backends.teachers.t5 import REMEDY, T5Reader
from labeler.backends.vlm import VisionLanguageModel
from labeler.core.posts import digest
from labeler.core.scheme import Scheme, Sentiment, sentiment_spelt_by
from labeler.core.words import word_spans
from labeler.pictures.decode import picture_digest
from labeler.settings import Settings

_REACH = 3  # words, over which a word's weight falls to 1 ÷ e
_LOGITS_PER_COSINE = 15


class Shown(NamedTuple):
    excerpt: Excerpt
    picture_path: str | None = None


Read = Callable[[Sequence[Shown]], Features]


class Reader(ABC):
    chunk_size = 256
    starter_penalties = Penalties(weights=1)
    whole_post_penalties = starter_penalties
    """For the starter set, which labels aspects, when it is taken to label whole posts."""

    def __init__(self, name: str, scheme: Scheme, device: str) -> None:
        self.name, self._scheme, self._device = name, scheme, device

    @abstractmethod
    def key(self, shown: Shown) -> str:
        """A hash of all that its reading depends on."""

    @abstractmethod
    def read(self, shown: Sequence[Shown]) -> Sequence[Features]: ...

    @abstractmethod
    def rows(self, readings: list[Features], read: Read) -> list[Features]:
        """For each post, from its readings. `read` gives further ones, through the cache."""

    def leanings(self, prior: Callable[[], Regression], read: Read) -> Features | None:
        """(labels, sentiments): each label's share in each, by which the starter set teaches it.

        None if the starter set has nothing to say about these labels.
        """
        return None


class _Questioned(Reader):
    """A model that is asked a question, and whose readings start with its answer."""

    _wording: Wording

    def rows(self, readings: list[Features], read: Read) -> list[Features]:
        return [*map(self._rows_of_post, readings)]

    def _rows_of_post(self, readings: Features) -> Features:
        logits = with_mixed_feelings(readings[:, self._wording.columns], self._scheme.labels)
        return _contrasted(np.hstack([logits, readings[:, len(self._wording.answers) :]]))


def _contrasted(rows: Features) -> Features:
    """Double what sets a post's aspects apart: a model gives them all the mood of the post."""
    return 2 * rows - rows.mean(0) if len(rows) > 1 else rows


class AskedT5(_Questioned):
    starter_penalties = Penalties(weights=0.1)
    whole_post_penalties = Penalties(weights=1000)  # it shows only how often to say neutral

    def __init__(self, name: str, scheme: Scheme, device: str) -> None:
        super().__init__(name, scheme, device)
        self._wording = Wording(scheme, in_letters_of_t5)

    def key(self, shown: Shown) -> str:
        return digest(*self._wording.question(shown.excerpt))

    def read(self, shown: Sequence[Shown]) -> Sequence[Features]:
        return self._model.read([self._wording.question(each.excerpt) for each in shown])

    def leanings(self, prior: Callable[[], Regression], read: Read) -> Features | None:
        """By the words of their names, as in "very positive". Any other has a share in all."""
        named = [*map(sentiment_named_in, self._scheme.labels)]
        if len({*named} - {None}) < 2:
            return None
        return _shares(named, np.full((len(named), len(Sentiment)), 1 / len(Sentiment)))

    @cached_property
    def _model(self) -> T5Reader:
        return T5Reader(self.name, self._device, self._wording.answers)


def _shares(sentiments: Sequence[Sentiment | None], otherwise: Features) -> Features:
    pairs = zip(sentiments, otherwise, strict=True)
    return np.array([[x is each for each in Sentiment] if x else y for x, y in pairs], np.float32)


class AskedVlm(_Questioned):
    chunk_size = 16

    def __init__(self, name: str, scheme: Scheme, device: str) -> None:
        super().__init__(name, scheme, device)
        self._wording = Wording(scheme)

    def key(self, shown: Shown) -> str:
        excerpt, path = shown
        return digest(self._wording.question(excerpt).text, path and picture_digest(path))

    def read(self, shown: Sequence[Shown]) -> Sequence[Features]:
        requests = [Request(self._wording.question(x).text, path) for x, path in shown]
        return self._model.read(requests, [each.capitalize() for each in self._wording.answers])

    @cached_property
    def _model(self) -> VisionLanguageModel:
        return VisionLanguageModel(self.name, "teachers.vlm", self._device)


class Embedded(Reader):
    """A sentence encoder. A reading is the meaning of the words around the aspect, and its answer
    is how near that lies to each label's name and description.
    """

    def key(self, shown: Shown) -> str:
        return digest(*shown.excerpt)

    def read(self, shown: Sequence[Shown]) -> Sequence[Features]:
        excerpts = [each.excerpt for each in shown]
        texts = [f"{each.text} {each.context}".strip() for each in excerpts]
        distinct = [*dict.fromkeys([*texts, *(each.category for each in excerpts)])]
        states = dict(zip(distinct, self._model.states(distinct), strict=True))
        pooled = [
            _weights(x, states[text], states[x.category]) @ states[text]
            for x, text in zip(excerpts, texts, strict=True)
        ]
        return [*normalize(np.stack(pooled)).astype(np.float32)]

    def rows(self, readings: list[Features], read: Read) -> list[Features]:
        meanings = self._meanings(self._scheme, read)
        return [_with_answers(each, meanings) for each in readings]

    def leanings(self, prior: Callable[[], Regression], read: Read) -> Features:
        """Each label's name and description are judged as if they were a post."""
        rows = _with_answers(self._meanings(self._scheme, read), self._meanings(Scheme(), read))
        return _shares([*map(sentiment_spelt_by, self._scheme.labels)], prior().chances(rows))

    def _meanings(self, scheme: Scheme, read: Read) -> Features:
        told = ((label_in_words(scheme, x), scheme.descriptions.get(x)) for x in scheme.labels)
        return read([Shown(excerpt_of(": ".join(filter(None, each)), None)) for each in told])

    @cached_property
    def _model(self) -> SentenceEncoder:
        return SentenceEncoder(self.name, self._device)


def _with_answers(states: Features, meanings: Features) -> Features:
    logits = _LOGITS_PER_COSINE * states @ meanings.T
    return np.hstack([logits - logits.mean(1, keepdims=True), states])


def _weights(excerpt: Excerpt, states: Features, category: Features) -> Features:
    """Of each word. They are highest at the aspect, and at the word most like its category."""
    words, aspect = word_spans(excerpt.text), excerpt.aspect
    places = [
        n for n, x in enumerate(words) if aspect and aspect[0] < x.end and x.start < aspect[1]
    ]
    if words and len(category):
        places += [int((normalize(states[: len(words)]) @ category.sum(0)).argmax())]
    if not places:
        return np.ones(len(states), np.float32)
    distances = np.abs(np.arange(len(states))[:, None] - places).min(1)
    weights: Features = np.exp(-distances / _REACH)
    return weights


def reader_for(settings: Settings, scheme: Scheme) -> Reader:
    names, device = settings.teachers, settings.model.device
    if names.vlm:
        return AskedVlm(names.vlm, scheme, device)
    return (AskedT5 if _is_t5(names.sentiment) else Embedded)(names.sentiment, scheme, device)


@cache
def _is_t5(name: str) -> bool:
    with loading(name, REMEDY) as source:
        config = AutoConfig.from_pretrained(source, trust_remote_code=False)
        if config.is_encoder_decoder and config.model_type != "t5":
            raise ValueError("it is not a T5 model or a sentence encoder")
    return bool(config.is_encoder_decoder)
