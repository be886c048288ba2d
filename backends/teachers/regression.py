"""The sentiment teacher: a logistic regression on a model's readings, starting from its answer."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from labeler.backends.fitting import minimise
from labeler.backends.inputs import Features
from labeler.core.scheme import SCHEME, Sentiment

T5_BIAS = (0.0, 3.3, 0.6)
"""Left alone, flan-t5 almost never answers "neutral". Fitted on the Twitter dev sets."""

_BIAS_PENALTY = 1.0
_PICTURE_WEIGHT = 2.0  # against the states, which together have unit variance


class Evidence(NamedTuple):
    reading: Features
    picture: Features | None = None


def contrasted(readings: Sequence[Features]) -> list[Features]:
    """Double what sets a post's aspects apart: T5 gives them all the mood of the whole post."""
    mean = np.mean(readings, 0)
    return [2 * each - mean for each in readings]


class Regression:
    def __init__(self, bias: Sequence[float] = T5_BIAS, state_penalty: float = 0.2) -> None:
        self._scale = torch.ones(1)
        self._bias = torch.tensor(bias)
        self._state_penalty = state_penalty
        self._states: tuple[Tensor, Tensor] | None = None
        self._mean_picture: Features | None = None
        self._weights: Tensor | None = None

    def adapt(self, evidence: Sequence[Evidence], sentiments: Sequence[Sentiment]) -> None:
        self.fit(evidence, [SCHEME.labels.index(each) for each in sentiments])

    def fit(self, evidence: Sequence[Evidence], columns: Sequence[int]) -> None:
        """The penalties keep a judge with few labels close to the untaught one."""
        states = torch.from_numpy(np.stack([x.reading[len(SCHEME.labels) :] for x in evidence]))
        # The added constant keeps a state that barely varied here from being magnified later.
        spread = states.std(0, correction=0) + 1e-4
        self._states = states.mean(0), spread * states.shape[1] ** 0.5
        if pictures := [x.picture for x in evidence if x.picture is not None]:
            self._mean_picture = np.mean(pictures, 0)
        answers, inputs = self._standardised(evidence)
        weights = self._weights = torch.zeros(
            inputs.shape[1], len(SCHEME.labels), requires_grad=True
        )
        wanted = torch.tensor(columns)
        untaught = torch.cat([self._scale, self._bias])

        def loss() -> Tensor:
            drift = torch.cat([self._scale, self._bias]) - untaught
            return (
                functional.cross_entropy(self._logits(answers, inputs), wanted, reduction="sum")
                + self._state_penalty * weights.square().sum()
                + _BIAS_PENALTY * drift.square().sum()
            )

        minimise(loss, [self._scale.requires_grad_(), self._bias.requires_grad_(), weights])

    def judge(self, evidence: Sequence[Evidence]) -> list[dict[Sentiment, float]]:
        return [
            dict(zip(SCHEME.labels, row, strict=True)) for row in self.chances(evidence).tolist()
        ]

    @torch.no_grad()
    def chances(self, evidence: Sequence[Evidence]) -> Features:
        if not evidence:
            return np.empty((0, len(SCHEME.labels)), np.float32)
        return self._logits(*self._standardised(evidence)).softmax(-1).numpy()

    def _standardised(self, evidence: Sequence[Evidence]) -> tuple[Tensor, Tensor]:
        rows = torch.from_numpy(np.stack([each.reading for each in evidence]))
        answers, states = rows.tensor_split([len(SCHEME.labels)], 1)
        if self._states is not None:
            mean, spread = self._states
            states = (states - mean) / spread
        if (usual := self._mean_picture) is not None:
            # A post without a picture gets zeros, which count for nothing.
            pictures = np.stack([usual if x.picture is None else x.picture for x in evidence])
            unit = functional.normalize(torch.from_numpy(pictures - usual))
            states = torch.cat([states, _PICTURE_WEIGHT * unit], 1)
        return answers, states

    def _logits(self, answers: Tensor, inputs: Tensor) -> Tensor:
        logits = answers * self._scale + self._bias
        return logits if self._weights is None else logits + inputs @ self._weights
