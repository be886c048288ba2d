"""What the pool holds of each quota, and what filling the quotas will cost."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np

from labeler.queue.chances import Table

_MOST_LABELS_PER_POST = 50


@dataclass(frozen=True, slots=True)
class Forecast:
    labels: int
    """Train labels that are expected to fill the quotas that are not given up."""
    by_quota: dict[str, int]
    """The same for each alone. They add up to more, since one's misses fill the others."""
    given_up: dict[str, int]
    """Quotas that the pool cannot fill, with the posts of each that it is thought to hold."""


def forecast(
    chances: Table, pool_size: int, short: Mapping[str, int], apart: Collection[str]
) -> Forecast:
    """`chances` have a column per quota, for a random part of the pool that stands for all of it.

    No post can fill two of the quotas in `apart`.
    """
    stands_for = pool_size / max(len(chances), 1)
    best_first, found, given_up = {}, {}, {}
    for name, column in zip(short, chances.T, strict=True):
        best_first[name] = np.argsort(-column)[: np.count_nonzero(column)]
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
            shares = dict(zip(short, caught.tolist(), strict=True))
            lacking = {x: n - spent * shares[x] for x, n in lacking.items()}
    least = max([sum(short[x] for x in alone if x in apart), *(short[x] for x in alone)])
    return Forecast(min(max(math.ceil(labels), least), pool_size), alone, given_up)
