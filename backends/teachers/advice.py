"""Weighing other models' answers against the teachers' own, by how both do on the labels.

A source adds its weight to the logit of the answer that it gives. The weight is fitted on the
labelled posts that it answered, so that of a source which knows nothing falls to zero.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from labeler.backends.fitting import minimise
from labeler.backends.inputs import Features, ModelInput, Target, judged_targets
from labeler.backends.protocols import LabelTeacher, SpanTeacher, Teacher
from labeler.backends.teachers.categories import SlotProbe
from labeler.backends.teachers.readings import label_numbers
from labeler.backends.teachers.slots import touches
from labeler.backends.teachers.spans import tags_in
from labeler.backends.words import Tag
from labeler.core.posts import Span
from labeler.core.scheme import Label

_FIRST_WEIGHT = 4.0  # before any label a source wins, though narrowly if the teachers are sure
_LEAST_CHANCE = 0.002
_LEAST_CHANCE_IF_ADVISED = 0.02
_WEIGHT_PENALTY = 0.05
_SCALE_PENALTY = 2.0
_FOLDS = 3
_MOST_POSTS = 300

_Votes = Mapping[str, Features]
"""By source, (cases, classes): 1 for the answer that it gave, and all 0 where it gave none."""


class _Cases(NamedTuple):
    """The words, aspects or slots of one labelled post."""

    chances: Features
    votes: _Votes
    wanted: Sequence[int]


class _Weights(NamedTuple):
    own: float
    by_source: Mapping[str, float]


class _Advised[T: Teacher](ABC):
    """`new_teacher` makes one like `teacher`, to answer for labelled posts that it has not seen.

    `first_weight` gives a source's weight until the labels have tested it.
    """

    def __init__(
        self,
        teacher: T,
        new_teacher: Callable[[], T],
        first_weight: Callable[[str], float] | None = None,
    ) -> None:
        self._first_weight = first_weight or (lambda _: _FIRST_WEIGHT)
        self._teacher = teacher
        self._new_teacher = new_teacher
        self._labelled: Sequence[ModelInput] = ()
        self._weights: _Weights | None = None

    def fit(self, labelled: Sequence[ModelInput]) -> None:
        self._teacher.fit(labelled)
        self._labelled, self._weights = labelled, None

    @abstractmethod
    def _cases(self, teacher: T, labelled: Sequence[ModelInput]) -> list[_Cases]: ...

    def _advised(self, chances: Features, votes: _Votes) -> Features:
        if not any(each.any() for each in votes.values()):
            return chances
        logits = self._fitted().own * _log(chances, np.stack([*votes.values()], -1))
        for source, each in votes.items():
            logits += self.weight_of(source) * torch.from_numpy(each)
        return logits.softmax(-1).numpy()

    def weight_of(self, source: str) -> float:
        return self._fitted().by_source.get(source, self._first_weight(source))

    def _fitted(self) -> _Weights:
        if self._weights is None:
            self._weights = _fitted_weights(self._held_out_cases(), self._first_weight)
        return self._weights

    def _held_out_cases(self) -> list[_Cases]:
        advised = [n for n, item in enumerate(self._labelled) if item.advice][:_MOST_POSTS]
        cases = []
        for held in filter(None, ({*advised[fold::_FOLDS]} for fold in range(_FOLDS))):
            teacher = self._new_teacher()
            teacher.fit([item for n, item in enumerate(self._labelled) if n not in held])
            cases += self._cases(teacher, [self._labelled[n] for n in sorted(held)])
        return [each for each in cases if each.wanted]


class AdvisedSpans(_Advised[SpanTeacher]):
    def tags(self, items: Sequence[ModelInput]) -> list[Features]:
        return [*map(self._advised, self._teacher.tags(items), map(_tag_votes, items), strict=True)]

    def _cases(self, teacher: SpanTeacher, labelled: Sequence[ModelInput]) -> list[_Cases]:
        wanted = (tags_in(item.post.text, item.post.given_spans) for item in labelled)
        return [
            *map(_Cases, teacher.tags(labelled), map(_tag_votes, labelled), wanted, strict=True)
        ]


class AdvisedLabels(_Advised[LabelTeacher]):
    def __init__(
        self,
        new_teacher: Callable[[], LabelTeacher],
        labels: Sequence[Label],
        first_weight: Callable[[str], float] | None = None,
    ) -> None:
        super().__init__(new_teacher(), new_teacher, first_weight)
        self._labels = labels

    def verdicts(
        self, items: Sequence[ModelInput], spans: Sequence[Sequence[Target]]
    ) -> list[Features]:
        votes = map(self._votes, items, spans, strict=True)
        return [*map(self._advised, self._teacher.verdicts(items, spans), votes, strict=True)]

    def _cases(self, teacher: LabelTeacher, labelled: Sequence[ModelInput]) -> list[_Cases]:
        spans = [judged_targets(item.post) for item in labelled]
        votes = map(self._votes, labelled, spans, strict=True)
        wanted = (label_numbers([item.post], self._labels) for item in labelled)
        return [*map(_Cases, teacher.verdicts(labelled, spans), votes, wanted, strict=True)]

    def _votes(self, item: ModelInput, targets: Sequence[Target]) -> _Votes:
        """Of several verdicts on a span, that for the same category counts."""
        votes = {x: np.zeros((len(targets), len(self._labels)), np.float32) for x in item.advice}
        for source, aspects in item.advice.items():
            for row, (span, category) in zip(votes[source], targets, strict=True):
                said = {x.category: x.sentiment for x in aspects[::-1] if touches(x.span, span)}
                if label := said.get(category) or (span.end and next(iter(said.values()), None)):
                    row[self._labels.index(label)] = 1
        return votes


class AdvisedSlots(_Advised[SlotProbe]):
    def chances(
        self, items: Sequence[ModelInput], spans: Sequence[Sequence[Span]]
    ) -> list[Features]:
        votes = map(self._votes, items, spans, strict=True)
        return [*map(self._advised, self._teacher.chances(items, spans), votes, strict=True)]

    def _cases(self, teacher: SlotProbe, labelled: Sequence[ModelInput]) -> list[_Cases]:
        spans, cases = [item.post.given_spans for item in labelled], []
        for item, own, chances in zip(
            labelled, spans, teacher.chances(labelled, spans), strict=True
        ):
            slots, wanted = teacher.answers(item.post.aspects or (), own).nonzero()
            votes = {source: each[slots] for source, each in self._votes(item, own).items()}
            cases.append(_Cases(chances[slots], votes, wanted.tolist()))
        return cases

    def _votes(self, item: ModelInput, spans: Sequence[Span]) -> _Votes:
        return {source: self._teacher.answers(x, spans) for source, x in item.advice.items()}


def _tag_votes(item: ModelInput) -> _Votes:
    one_hot = np.eye(len(Tag), dtype=np.float32)
    return {
        source: one_hot[tags_in(item.post.text, (aspect.span for aspect in aspects))]
        for source, aspects in item.advice.items()
    }


def _fitted_weights(cases: Sequence[_Cases], first_weight: Callable[[str], float]) -> _Weights:
    if not cases:
        return _Weights(1.0, {})
    sources = sorted({source for each in cases for source in each.votes})
    by_source = [
        np.concatenate([x.votes.get(source, np.zeros_like(x.chances)) for x in cases])
        for source in sources
    ]
    votes = torch.from_numpy(np.stack(by_source, -1))
    own = _log(np.concatenate([each.chances for each in cases]), votes.numpy())
    wanted = torch.tensor([number for each in cases for number in each.wanted])
    scale = torch.ones(1, requires_grad=True)
    first = torch.tensor([*map(first_weight, sources)])
    weights = first.clone().requires_grad_()

    def loss() -> Tensor:
        return (
            functional.cross_entropy(scale * own + votes @ weights, wanted, reduction="sum")
            + _WEIGHT_PENALTY * (weights - first).square().sum()
            + _SCALE_PENALTY * (scale - 1).square().sum()
        )

    minimise(loss, [scale, weights])
    return _Weights(scale.item(), dict(zip(sources, weights.clamp(min=0).tolist(), strict=True)))


def _log(chances: Features, votes: Features) -> Tensor:
    """However sure the teachers are, a source's answer keeps a chance."""
    least = np.where(votes.any(-1), _LEAST_CHANCE_IF_ADVISED, _LEAST_CHANCE)
    return torch.tensor(chances + least, dtype=torch.float32).log()
