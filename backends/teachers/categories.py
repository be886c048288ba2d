"""The category teachers. One says how many categories each slot has, and the other says which."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np
import torch
from scipy.special import gammaln

from labeler.backends.inputs import Features, ModelInput
from labeler.backends.teachers.regression import Penalties, Regression, split_like
from labeler.backends.teachers.slots import Slots, Views, members_of
from labeler.backends.teachers.students import Cases, Students
from labeler.core.posts import IMPLICIT, Aspect, Post, Span
from labeler.core.words import word_spans

COUNTS = np.arange(7, dtype=np.float32)
_MOST_SLOTS = 3000  # so that a fit takes about a second
_LOGITS_PER_COSINE = 8.0
# Before any label: how many further categories a span has, and how many implicit aspects a
# sentence has beside its spans, or if it has none.
_FURTHER, _BESIDE_SPANS, _WITHOUT_SPANS = 0.05, 0.1, 0.8
_SENTENCE_WORDS = 20


class SlotProbe(ABC):
    """A regression on the slots' views, which corrects a first guess by the labels."""

    _penalties: Penalties

    def __init__(self, slots: Slots, students: Students) -> None:
        self._slots = slots
        self._students = students
        self.fit(())

    def fit(self, labelled: Sequence[ModelInput]) -> None:
        self._labelled = [item.post for item in labelled]
        self._fitted: Regression | None = None

    def chances(
        self, items: Sequence[ModelInput], spans: Sequence[Sequence[Span]]
    ) -> list[Features]:
        """For each item, (slots, classes): a distribution for each span, then the implicit one."""
        if not items:
            return []
        rows = self._rows([item.post.text for item in items], spans)
        if self._fitted is None:
            self._fitted = self._learn(rows.shape[1])
        return split_like(self._fitted.chances(rows), [[*each, IMPLICIT] for each in spans])

    def answers(self, aspects: Sequence[Aspect], spans: Sequence[Span]) -> Features:
        """(slots, classes): 1 for what these aspects say of each slot, and 0 where they are silent.

        An answer from before the project had categories says nothing of them.
        """
        answers = self._answers(members_of(aspects, spans, self._slots.task))
        return answers * all(each.category for each in aspects)

    @abstractmethod
    def _answers(self, members: Features) -> Features: ...

    @abstractmethod
    def _first_guess(
        self, texts: Sequence[str], spans: Sequence[Sequence[Span]], views: Views
    ) -> Features:
        """(slots, classes) logits."""

    def _rows(self, texts: Sequence[str], spans: Sequence[Sequence[Span]]) -> Features:
        views = self._slots.views(texts, spans)
        parts = self._first_guess(texts, spans, views), views.states
        return np.hstack(parts, dtype=np.float32)

    def _learn(self, columns: int) -> Regression:
        def corrected(start: Regression, cases: Cases | None) -> Regression:
            return start.fitted(*cases, self._penalties) if cases else start

        classes = self.answers((), ()).shape[1]
        untaught, labels = _untaught(classes, columns - classes), self._cases(self._labelled)
        name = f"{type(self).__name__} {self._slots.name}"
        start = self._students.best(
            name, untaught, lambda posts: corrected(untaught, self._cases(posts)), labels
        )
        return corrected(start, labels)

    def _cases(self, posts: Sequence[Post]) -> Cases | None:
        """Of very many posts, the first count."""
        taken, answers, room = [], [], _MOST_SLOTS
        for post in posts:
            if room > 0 and (said := self.answers(post.aspects or (), post.given_spans)).any():
                taken.append(post)
                answers.append(said)
                room -= int(said.sum())
        if not taken:
            return None
        slots, classes = np.concatenate(answers).nonzero()
        rows = self._rows([post.text for post in taken], [post.given_spans for post in taken])
        return rows[slots], classes.tolist()


class WhichCategory(SlotProbe):
    """It starts from how near a slot is to each category's name and description."""

    _penalties = Penalties(weights=0.003, scale=2, bias=0.1)

    def _answers(self, members: Features) -> Features:
        return members

    def _first_guess(
        self, texts: Sequence[str], spans: Sequence[Sequence[Span]], views: Views
    ) -> Features:
        return _LOGITS_PER_COSINE * views.nearness


class HowManyCategories(SlotProbe):
    """Its classes are `COUNTS`."""

    _penalties = Penalties(weights=0.1, scale=2, bias=0.5)

    def _answers(self, members: Features) -> Features:
        counts = members.sum(1, keepdims=True).clip(max=COUNTS[-1])
        answers: Features = (counts == COUNTS).astype(np.float32)
        answers[:-1, 0] = 0  # a source that did not mark a span has not counted its categories
        answers[-1] *= self._slots.task.has_implicit
        return answers

    def _first_guess(
        self, texts: Sequence[str], spans: Sequence[Sequence[Span]], views: Views
    ) -> Features:
        return np.concatenate([*map(_first_counts, texts, spans, strict=True)])


def _first_counts(text: str, spans: Sequence[Span]) -> Features:
    """(spans + 1, counts): Poisson logits of how many categories each slot has."""
    length = max(1.0, len(word_spans(text)) / _SENTENCE_WORDS) ** 0.5
    implicit = _poisson(length * (_BESIDE_SPANS if spans else _WITHOUT_SPANS))
    return np.stack([*[np.roll(_poisson(_FURTHER), 1)] * len(spans), implicit])


def _poisson(mean: float) -> Features:
    logits: Features = (COUNTS * np.log(mean) - gammaln(COUNTS + 1) - mean).clip(min=-10)
    return logits


def _untaught(classes: int, width: int) -> Regression:
    """Its states are unit vectors, so how they vary is known without any rows."""
    mean, variance = torch.zeros(width), torch.full([width], 2 / width)
    weights = torch.zeros(width, classes)
    return Regression(torch.ones(1), torch.zeros(classes), mean, variance, weights)
