"""The order in which posts are put before annotators."""

import heapq
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from labeler.posts import DEV_ONE_IN, Role
from labeler.predictions import HARD_DELTA


class Candidate(NamedTuple):
    """An unlabelled post. `combination` is the predicted one, and None until it is scored."""

    post_id: str
    role: Role
    shuffle_key: str
    """Any hash of the post. It gives the random order, and breaks ties."""
    delta: float | None = None
    combination: str | None = None
    skipped: bool = False


@dataclass(frozen=True, slots=True)
class Pick:
    post_id: str
    delta: float | None
    blind: bool
    """Shown without a pre-annotation, because its label is for measuring models."""
    reason: str


def rank(
    candidates: Iterable[Candidate], size: int, open_quotas: Collection[str], dev_wanted: int
) -> list[Pick]:
    """The next `size` posts: those predicted to fill an open quota, then the rest, each by δ.

    Every fifth is a random dev post until `dev_wanted` of them are in. Other dev and test posts
    cannot improve the model, so they wait until the train posts run out. Skipped posts come last.
    """
    train: list[Candidate] = []
    dev: list[Candidate] = []
    later: list[Candidate] = []
    for each in candidates:
        is_later = each.skipped or each.role is Role.TEST
        (later if is_later else train if each.role is Role.TRAIN else dev).append(each)

    def usefulness(each: Candidate) -> tuple[bool, bool, float, str]:
        # A post without δ, unscored or with no aspect found, follows all that have one.
        delta = 2.0 if each.delta is None else each.delta
        return (
            each.combination not in open_quotas,
            each.combination is None,
            delta,
            each.shuffle_key,
        )

    order = heapq.nsmallest(size, train, key=usefulness)
    dev = heapq.nsmallest(size, dev, key=lambda each: each.shuffle_key)
    for number, each in enumerate(dev[:dev_wanted], 1):
        order.insert(number * DEV_ONE_IN - 1, each)
    order += dev[dev_wanted:]
    order += heapq.nsmallest(size, later, key=lambda each: (each.skipped, each.shuffle_key))
    return [_pick(each, open_quotas) for each in order[:size]]


def _pick(candidate: Candidate, open_quotas: Collection[str]) -> Pick:
    if candidate.role is not Role.TRAIN:
        reason = "Drawn at random to measure the model, so nothing is marked for you."
        return Pick(candidate.post_id, None, True, reason)
    if candidate.combination is None:
        reason = "Drawn at random, before a model had read it."
    elif candidate.delta is None:
        reason = "The model found no aspect in it."
    else:
        sureness = "unsure of a sentiment" if candidate.delta <= HARD_DELTA else "fairly sure"
        reason = f"The model is {sureness} here (δ {candidate.delta:.2f})."
    if candidate.combination in open_quotas:
        reason += f" It may fill the open {candidate.combination} quota."
    return Pick(candidate.post_id, candidate.delta, False, reason)
