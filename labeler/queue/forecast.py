"""What the pool holds of each combination, and what filling the quotas will cost."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from labeler.core.outlook import COMBINATIONS, Answer

Table = NDArray[np.float32]
"""A row per post, and a column per combination."""

COLUMNS = {name: column for column, name in enumerate(COMBINATIONS)}

_PRIOR_ANSWERS = 8
_ANSWERS_THAT_HALVE = 100
_FITTING_ROUNDS = 30
_MOST_LABELS_PER_POST = 50


@dataclass(frozen=True, slots=True)
class Forecast:
    labels: int
    """Train labels that are expected to fill the quotas that are not given up."""
    by_quota: dict[str, int]
    """The same for each alone. They add up to more, since one's misses fill the others."""
    given_up: dict[str, int]
    """Quotas that the pool cannot fill, with the posts of each that it is thought to hold."""


def correction(answers: Sequence[Answer]) -> Table:
    """[expected, answered]: how often annotators give one combination where another was expected.

    It starts from trusting the model. Later answers weigh more, since the model changes.
    """
    trust = np.eye(len(COMBINATIONS))
    expected = np.array([each.outlook[:-1] for each in answers]).reshape(-1, len(trust))
    answered = trust[[COLUMNS.get(each.combination, -1) for each in answers]]
    weights = 0.5 ** (np.arange(len(answers))[::-1, None] / _ANSWERS_THAT_HALVE)
    # Expectation-maximisation, from a start that rules no mistake out.
    confusion = 0.9 * trust + 0.1 / len(trust)
    for _ in range(_FITTING_ROUNDS):
        blame = expected * (answered @ confusion.T)
        blame *= weights / blame.sum(1, keepdims=True).clip(min=1e-12)
        counts = _PRIOR_ANSWERS * trust + blame.T @ answered
        confusion = counts / counts.sum(1, keepdims=True)
    return confusion.astype(np.float32)


def forecast(chances: Table, pool_size: int, short: Mapping[str, int]) -> Forecast:
    """`chances` are those of a random part of the pool, which stands for all of it."""
    stands_for = pool_size / max(len(chances), 1)
    best_first, found, given_up = {}, {}, {}
    for name in short:
        column = chances[:, COLUMNS[name]]
        best_first[name] = np.argsort(-column)
        found[name] = stands_for * np.append(0, column[best_first[name]].cumsum(dtype=float))

    def cost(name: str, wanted: float) -> float:
        return stands_for * float(np.interp(wanted, found[name], np.arange(len(found[name]))))

    for name, wanted in short.items():
        held = found[name][-1]
        # A standard deviation of slack, so that a quota that may just fit is still tried.
        is_beyond_pool = wanted > min(held + math.sqrt(held), pool_size)
        if is_beyond_pool or cost(name, wanted) > _MOST_LABELS_PER_POST * wanted:
            given_up[name] = round(held)
    lacking = {name: float(n) for name, n in short.items() if name not in given_up}
    alone = {name: math.ceil(cost(name, wanted)) for name, wanted in lacking.items()}
    labels = 0.0
    for name in sorted(alone, key=alone.__getitem__, reverse=True):
        if spent := cost(name, lacking[name]):
            labels += spent
            caught = chances[best_first[name][: math.ceil(spent / stands_for)]].mean(0)
            lacking = {x: n - spent * caught[COLUMNS[x]] for x, n in lacking.items()}
    least = sum(short[name] for name in alone)
    return Forecast(min(max(math.ceil(labels), least), pool_size), alone, given_up)
