"""The sentiment teacher: a logistic regression on T5's readings, starting from T5's own answer."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from labeler.backends.fitting import minimise
from labeler.backends.inputs import SENTIMENTS, Features
from labeler.posts import Sentiment

# Left alone, flan-t5 almost never answers "neutral". Fitted on the Twitter dev sets.
_UNTAUGHT_BIAS = (0.0, 3.3, 0.6)
_STATE_PENALTY = 0.2
_BIAS_PENALTY = 1.0


def contrasted(readings: Sequence[Features]) -> list[Features]:
    """Double what sets a post's aspects apart: T5 gives them all the mood of the whole post."""
    mean = np.mean(readings, 0)
    return [2 * each - mean for each in readings]


class Judge:
    def __init__(self) -> None:
        self._scale = torch.ones(1)
        self._bias = torch.tensor(_UNTAUGHT_BIAS)
        self._states: tuple[Tensor, Tensor, Tensor] | None = None

    def adapt(self, readings: Sequence[Features], sentiments: Sequence[Sentiment]) -> None:
        """The penalties keep a judge with few labels close to the untaught one."""
        rows = torch.from_numpy(np.stack(readings))
        states = rows[:, len(SENTIMENTS) :]
        # The added constant keeps a state that barely varied here from being magnified later.
        spread = states.std(0, correction=0) + 1e-4
        weights = torch.zeros(states.shape[1], len(SENTIMENTS), requires_grad=True)
        self._states = states.mean(0), spread * states.shape[1] ** 0.5, weights
        wanted = torch.tensor([SENTIMENTS.index(each) for each in sentiments])
        standard = self._standardised(rows)
        untaught = torch.cat([self._scale, self._bias])

        def loss() -> Tensor:
            drift = torch.cat([self._scale, self._bias]) - untaught
            return (
                functional.cross_entropy(self._logits(standard), wanted, reduction="sum")
                + _STATE_PENALTY * weights.square().sum()
                + _BIAS_PENALTY * drift.square().sum()
            )

        minimise(loss, [self._scale.requires_grad_(), self._bias.requires_grad_(), weights])

    @torch.no_grad()
    def judge(self, readings: Sequence[Features]) -> list[dict[Sentiment, float]]:
        if not readings:
            return []
        logits = self._logits(self._standardised(torch.from_numpy(np.stack(readings))))
        return [dict(zip(SENTIMENTS, row, strict=True)) for row in logits.softmax(-1).tolist()]

    def _standardised(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        answers, states = rows.tensor_split([len(SENTIMENTS)], 1)
        if self._states is None:
            return answers, states
        mean, spread, _ = self._states
        return answers, (states - mean) / spread

    def _logits(self, standard: tuple[Tensor, Tensor]) -> Tensor:
        answers, states = standard
        logits = answers * self._scale + self._bias
        return logits if self._states is None else logits + states @ self._states[2]
