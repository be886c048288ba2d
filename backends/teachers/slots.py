"""What the encoders make of a post's slots: each span, and the post's implicit aspects."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from labeler.backends.inputs import Features
from labeler.backends.teachers.word_states import WordStates
from labeler.backends.words import covering_words
from labeler.core.posts import IMPLICIT, Aspect, Span, digest
from labeler.core.tasks import Task
from labeler.core.words import word_spans
from labeler.settings import Settings

_NEARBY_WORDS = 4  # over which a word's weight in a span's surroundings falls by a factor of e
_SAMPLE_POSTS = 32
_USUAL_SHARE = 0.75


class Views(NamedTuple):
    """A row per slot. Each text has a slot for each span, and then the implicit one."""

    nearness: Features
    """How much nearer it is to each category than the project's usual text."""
    states: Features


class Slots:
    def __init__(self, states: WordStates, settings: Settings) -> None:
        self.task = task = settings.labelling
        self._states = states
        self._sample: Sequence[str] = ()
        self._usual: Features | None = None
        described = [(x, task.scheme.description(x)) for x in task.categories]
        models = settings.teachers.categories, settings.teachers.tagger
        self.name = digest(*models, task, described)

    def take_sample(self, texts: Sequence[str]) -> None:
        """Typical texts of the project."""
        if texts[:_SAMPLE_POSTS] != self._sample:
            self._sample, self._usual = texts[:_SAMPLE_POSTS], None

    def views(self, texts: Sequence[str], spans: Sequence[Sequence[Span]]) -> Views:
        meanings, uses = (
            np.concatenate([*map(_views, texts, spans, read(texts), strict=True)])
            for read in (self._states.meanings, self._states.uses)
        )
        states = np.hstack([x.reshape(len(x), -1) for x in (meanings, uses[:, :2])])
        return Views(self._nearness(meanings), states)

    def _nearness(self, views: Features) -> Features:
        if self._usual is None:
            self._usual = np.zeros(views.shape[-1], np.float32)
            if self._sample:
                # Every hotel review is near "hotel in general", which tells nothing of one slot.
                self._usual += _USUAL_SHARE * self._whole(self._sample).mean(0)
        nearness: Features = (views[:, :2].mean(1) - self._usual) @ self._anchors.T
        return nearness

    @cached_property
    def _anchors(self) -> Features:
        """Read apart, a name and its description match better than as one text."""
        scheme = self.task.scheme
        names = self._whole([*map(scheme.word, scheme.categories)])
        return _unit(names + self._whole([*map(scheme.description, scheme.categories)]))

    def _whole(self, texts: Sequence[str]) -> Features:
        return _unit(np.stack([each.sum(0) for each in self._states.meanings(texts)]))


def touches(one: Span, other: Span) -> bool:
    """What is said of "battery life" also stands for "battery"."""
    return one == other or (one.start < other.end and other.start < one.end)


def members_of(aspects: Iterable[Aspect], spans: Sequence[Span], task: Task) -> Features:
    """(slots, categories): 1 where an aspect puts that slot in that category."""
    members = np.zeros((len(spans) + 1, len(task.categories)), np.float32)
    for aspect in aspects:
        if aspect.category in task.categories:
            slots = [touches(aspect.span, span) for span in (*spans, IMPLICIT)]
            members[slots, task.categories.index(aspect.category)] = 1
    return members


def _views(text: str, spans: Sequence[Span], states: Features) -> Features:
    """(spans + 1, 3, width): each slot's own words, and those around it.

    The implicit slot's own are the whole text, and around it is what lies far from every span.
    Only it has the third view, through which it can differ from a span of the same meaning.
    """
    words, places = word_spans(text), np.arange(len(states), dtype=np.float32)
    views = np.zeros((len(spans) + 1, 3, states.shape[1]), np.float32)
    claimed = np.zeros_like(places)
    for view, span in zip(views, spans, strict=False):
        covered = covering_words(words, *span)
        distance = np.maximum(covered.start - places, places + 1 - covered.stop).clip(min=0)
        around = np.exp(-distance / _NEARBY_WORDS)
        view[0], view[1] = states[covered].sum(0), around @ states
        claimed = np.maximum(claimed, around)
    views[-1] = states.sum(0)
    views[-1, 1] = (1.01 - claimed) @ states
    return _unit(views)


def _unit(vectors: Features) -> Features:
    unit: Features = vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-9)
    return unit
