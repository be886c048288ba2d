"""Choosing the fusion's α and β on dev, and declining a context that does not clearly help."""

import math
from collections.abc import Sequence
from statistics import fmean, stdev
from typing import NamedTuple

from labeler.core.fusion import Fusion, Strategy, Tuning
from labeler.core.metrics import score
from labeler.core.posts import Aspect
from labeler.core.predictions import Distribution, likeliest_of
from labeler.core.scheme import Label
from labeler.core.tasks import Task

_TENTHS = [tenth / 10 for tenth in range(1, 11)]
_FEWEST_RESCORED = 10
_STANDARD_ERRORS = 2
_LEAST_PROBABILITY = 1e-6


class Case(NamedTuple):
    """A dev aspect that the model found."""

    true: Label
    raw: Distribution
    informed: Distribution | None
    """None if its post has no context."""


def tune(cases: Sequence[Case], strategy: Strategy) -> Tuning:
    """Choose α and β by likelihood, since on a hundred posts F1 is too noisy to choose by.

    The fusion is used only if the gain is two standard errors above zero, and macro-F1 rises.
    """
    rescored = [case for case in cases if case.informed]
    best = {each: _likeliest(rescored, each) for each in Strategy}
    macro_f1 = {"raw": _macro_f1(cases, Fusion())}
    macro_f1 |= {str(each): _macro_f1(cases, fusion) for each, fusion in best.items()}
    fusion = best[strategy]
    gains = _gains(rescored, fusion)
    helps = (
        len(gains) >= _FEWEST_RESCORED
        and fmean(gains) > _STANDARD_ERRORS * stdev(gains) / math.sqrt(len(gains))
        and macro_f1[strategy] > macro_f1["raw"]
    )
    kept = fusion if helps else Fusion(strategy=strategy)
    return Tuning(kept, fusion, len(cases), len(rescored), sum(gains) / (len(cases) or 1), macro_f1)


def _likeliest(cases: Sequence[Case], strategy: Strategy) -> Fusion:
    """The α and β with the best likelihood. A tie goes to the smallest, which changes least."""
    betas = _TENTHS if strategy is Strategy.CONVEX else [1.0]
    grid = (Fusion(alpha, beta, strategy) for alpha in _TENTHS for beta in betas)
    return max(grid, key=lambda fusion: sum(_gains(cases, fusion)))


def _fused(case: Case, fusion: Fusion) -> Distribution:
    return fusion.fused(case.raw, case.informed) if case.informed else case.raw


def _gains(cases: Sequence[Case], fusion: Fusion) -> list[float]:
    def likelihood(probabilities: Distribution, true: Label) -> float:
        return math.log(max(probabilities[true], _LEAST_PROBABILITY))

    return [likelihood(_fused(x, fusion), x.true) - likelihood(x.raw, x.true) for x in cases]


def _macro_f1(cases: Sequence[Case], fusion: Fusion) -> float:
    answers = ((case.true, likeliest_of(_fused(case, fusion))) for case in cases)
    return score((([Aspect(0, 1, x)], [Aspect(0, 1, y)]) for x, y in answers), Task.SENTENCE).f1
