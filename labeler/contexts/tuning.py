"""What dev says of the second opinion and its context. Both are on until it speaks against them."""

import math
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean, stdev
from typing import NamedTuple

from labeler.core.fusion import Fusion, Strategy, Tuning
from labeler.core.metrics import score
from labeler.core.posts import Aspect
from labeler.core.predictions import Distribution, likeliest_of
from labeler.core.scheme import Label, Scheme
from labeler.core.tasks import Task, TaskKind

_TENTHS = [tenth / 10 for tenth in range(1, 11)]
_FEWEST_RESCORED = 10
_STANDARD_ERRORS = 2
_LEAST_PROBABILITY = 1e-6


class Case(NamedTuple):
    """A dev aspect that the model found."""

    true: Label
    raw: Distribution
    informed: Distribution | None
    """The second opinion, if it has one."""


def tune(cases: Sequence[Case], start: Fusion) -> Tuning:
    """Choose by likelihood, since on a hundred posts F1 is too noisy to choose by.

    The best of a hundred pairs of α and β flatters itself, so it must clearly beat `start`.
    """
    rescored = [case for case in cases if case.informed]
    likeliest = {each: _likeliest(rescored, each) for each in Strategy}
    macro_f1 = {"raw": _macro_f1(cases, Fusion())}
    macro_f1 |= {str(each): _macro_f1(cases, fusion) for each, fusion in likeliest.items()}
    best, kept = likeliest[start.strategy], start
    gains = _gains(rescored, best)
    if len(rescored) >= _FEWEST_RESCORED:
        if sum(_gains(rescored, start)) <= 0:
            kept = Fusion(strategy=start.strategy)
        lead = [x - y for x, y in zip(gains, _gains(rescored, kept), strict=True)]
        if fmean(lead) > _STANDARD_ERRORS * stdev(lead) / math.sqrt(len(lead)):
            kept = best
    return Tuning(kept, best, len(cases), len(rescored), sum(gains) / (len(cases) or 1), macro_f1)


def context_gain(informed: Sequence[Case], alone: Sequence[Case], start: Fusion) -> float | None:
    """The same aspects, each of which has a context: judged with it, and without."""
    if len(informed) < _FEWEST_RESCORED:
        return None
    everywhere = replace(start, alpha=1.0)
    return fmean(_gains(informed, everywhere)) - fmean(_gains(alone, everywhere))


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
    task = Task(TaskKind.SENTENCE, Scheme(tuple(cases[0].raw))) if cases else Task.SENTENCE
    return score((([Aspect(0, 1, x)], [Aspect(0, 1, y)]) for x, y in answers), task).f1
