"""WisdoM's contextual fusion (section 4.3), and the other strategies of its Table 5."""

import math
from collections import Counter
from dataclasses import dataclass, replace
from enum import StrEnum

from labeler.core.predictions import (
    HARD_DELTA,
    Distribution,
    PredictedAspect,
    Prediction,
    delta_of,
    likeliest_of,
    normalised,
)

_CXMI_THRESHOLD = 1.1
_PAPERS_BETA = 0.45


class Strategy(StrEnum):
    CONVEX = "convex"
    """Equation 2."""
    AVERAGE = "average"
    MAX = "max"
    JS = "js"
    """The context weighs as much as the raw distribution diverges from the uniform one."""
    CXMI = "cxmi"
    """Keeps the raw distribution if the context supports its answer, and else takes the other."""


@dataclass(frozen=True, slots=True)
class Fusion:
    """With β = 0 it changes nothing. For a strategy other than the convex one, β is 0 or 1."""

    alpha: float = HARD_DELTA
    beta: float = 0.0
    strategy: Strategy = Strategy.CONVEX

    @classmethod
    def untuned(cls, alpha: float, strategy: Strategy) -> Fusion:
        return cls(alpha, _PAPERS_BETA if strategy is Strategy.CONVEX else 1.0, strategy)

    def fused(self, raw: Distribution, informed: Distribution) -> Distribution:
        """`informed` is the second opinion, the paper's P̂."""
        if not self.beta or delta_of(raw) > self.alpha:
            return raw
        return _between(raw, _aim(self.strategy, raw, informed), self.beta)

    def apply(self, raw: Prediction, informed: Prediction) -> Prediction:
        """`informed` judges the spans of `raw`, whose aspects the result keeps."""
        by_span = {each.span: each.probabilities for each in informed.aspects}
        repeats = Counter(each.span for each in raw.aspects)

        def one(aspect: PredictedAspect) -> PredictedAspect:
            if aspect.is_implicit or repeats[aspect.span] > 1:  # one opinion cannot serve two
                return aspect
            fused = self.fused(aspect.probabilities, by_span[aspect.span])
            if fused is aspect.probabilities:
                return aspect
            return replace(aspect, probabilities=fused, raw_probabilities=aspect.probabilities)

        return replace(raw, aspects=tuple(map(one, raw.aspects)))


@dataclass(frozen=True, slots=True)
class Tuning:
    fusion: Fusion
    """The one in use: the paper's α and β, unless dev shows that others, or none, are better."""
    best: Fusion
    """The one with the best likelihood on dev."""
    aspects: int
    rescored: int
    """Of those aspects, the ones that got a second opinion."""
    gain: float
    """The mean rise in log-likelihood under `best`."""
    macro_f1: dict[str, float]
    """On those aspects: `raw`, and each strategy with its best α and β."""
    context_gain: float | None = None
    """What a context adds to an aspect's log-likelihood, beyond the teachers' opinion without it.

    None if too few dev posts have one.
    """

    @property
    def uses_contexts(self) -> bool:
        return self.context_gain is None or self.context_gain > 0


def _aim(strategy: Strategy, raw: Distribution, informed: Distribution) -> Distribution:
    match strategy:
        case Strategy.CONVEX:
            return informed
        case Strategy.AVERAGE:
            return _between(raw, informed, 0.5)
        case Strategy.MAX:
            return normalised({each: max(raw[each], informed[each]) for each in raw})
        case Strategy.JS:
            return _between(raw, informed, _divergence_from_uniform(raw))
        case Strategy.CXMI:
            answer = likeliest_of(raw)
            return raw if informed[answer] > _CXMI_THRESHOLD * raw[answer] else informed


def _between(first: Distribution, second: Distribution, share: float) -> Distribution:
    return {each: (1 - share) * first[each] + share * second[each] for each in first}


def _divergence_from_uniform(probabilities: Distribution) -> float:
    """Jensen and Shannon's, in bits."""
    even = 1 / len(probabilities)
    pairs = ((p, (own + even) / 2) for own in probabilities.values() for p in (own, even))
    return max(0.0, sum(p * math.log2(p / middle) for p, middle in pairs if p) / 2)
