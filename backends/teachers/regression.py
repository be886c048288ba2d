"""A logistic regression that corrects a frozen model's answers from its inner states."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from labeler.backends.fitting import minimise
from labeler.backends.inputs import Features

_ROWS_THAT_COUNT_HALF = 10
_TOLERANCE = 1e-3  # of a loss that is summed over the cases


@dataclass(frozen=True, slots=True)
class Penalties:
    """How firmly a fit holds on to the regression that it starts from."""

    weights: float
    scale: float = 1.0
    bias: float = 1.0


@dataclass(frozen=True, slots=True)
class Regression:
    """logits = trust × answer + state · weights + bias.

    It takes rows that hold a model's own logits, its answer, followed by its state.
    """

    trust: Tensor
    bias: Tensor
    mean: Tensor
    variance: Tensor
    """Like `mean`, of the states that it first met. A fit to few rows leans on them."""
    weights: Tensor

    @classmethod
    def untaught(cls, rows: Features, classes: int, trust: float = 1.0) -> Self:
        """It passes the answer on. `rows` only show how the states vary."""
        states = torch.from_numpy(rows[:, classes:])
        variance, mean = torch.var_mean(states, 0, correction=0)
        weights = torch.zeros(len(mean), classes)
        return cls(torch.tensor([trust]), torch.zeros(classes), mean, variance, weights)

    def fitted(self, rows: Features, wanted: Sequence[int], penalties: Penalties) -> Self:
        """Learn a correction to this regression. The fewer the rows, the smaller it is.

        The rows may have further columns after the state, which are not standardised.
        """
        if not wanted:
            return self
        states = torch.from_numpy(rows[:, len(self.bias) :])
        further = states.shape[1] - len(self.mean)
        start = replace(self, weights=functional.pad(self.weights, (0, 0, 0, further)))
        mean, spread = self._standard(states[:, : len(self.mean)])
        mean, spread = (
            functional.pad(x, (0, further), value=y) for x, y in ((mean, 0), (spread, 1))
        )
        states = (states - mean).div_(spread)
        before, targets = start._logits(rows), torch.tensor(wanted)
        scale = torch.ones(1, requires_grad=True)
        bias = torch.zeros_like(self.bias, requires_grad=True)
        weights = torch.zeros(len(self.bias), len(mean), requires_grad=True)

        def loss() -> Tensor:
            logits = scale * before + functional.linear(states, weights, bias)
            return (
                functional.cross_entropy(logits, targets, reduction="sum")
                + penalties.weights * weights.square().sum()
                + penalties.scale * (scale - 1).square().sum()
                + penalties.bias * bias.square().sum()
            )

        minimise(loss, [scale, bias, weights], _TOLERANCE)
        with torch.no_grad():
            change = (weights / spread).T
            return replace(
                self,
                trust=scale * start.trust,
                bias=scale * start.bias + bias - mean @ change,
                weights=scale * start.weights + change,
            )

    def for_classes(self, shares: Features) -> Self:
        """For other classes, given (those, its own): how much each has of each of its own."""
        mixing = torch.from_numpy(shares).T
        return replace(self, bias=self.bias @ mixing, weights=self.weights @ mixing)

    def _standard(self, states: Tensor) -> tuple[Tensor, Tensor]:
        """What to subtract and divide by, so that a state's expected length is 1."""
        share = len(states) / (len(states) + _ROWS_THAT_COUNT_HALF)
        mean = self.mean.lerp(states.mean(0), share)
        variance = self.variance.lerp((states - mean).square_().mean(0), share)
        # The added constant keeps a state that barely varies here from being magnified later.
        return mean, (variance.sqrt() + 1e-4) * len(mean) ** 0.5

    def chances(self, rows: Features) -> Features:
        return self._logits(rows).softmax(-1).numpy()

    def _logits(self, rows: Features) -> Tensor:
        answers, states = torch.from_numpy(rows).tensor_split([len(self.bias)], 1)
        return self.trust * answers + states @ self.weights + self.bias

    def packed(self) -> Features:
        parts = self.trust, self.bias, self.mean, self.variance, self.weights.flatten()
        return torch.cat(parts).numpy()

    @classmethod
    def unpacked(cls, packed: Features, classes: int) -> Self:
        width = (len(packed) - 1 - classes) // (2 + classes)
        sizes = [1, classes, width, width, width * classes]
        trust, bias, mean, variance, weights = torch.tensor(packed).split(sizes)
        return cls(trust, bias, mean, variance, weights.view(width, classes))


def split_like(rows: Features, groups: Sequence[Sequence[object] | Features]) -> list[Features]:
    """Cut rows into one part per group, each as long as its group."""
    return np.split(rows, [*accumulate(map(len, groups))])[:-1]
