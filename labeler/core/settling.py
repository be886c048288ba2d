"""Which label holds when a post has several."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from labeler.core.posts import Aspect


class Vote(NamedTuple):
    aspects: tuple[Aspect, ...]
    annotator: str | None
    """None for a ruling: a label imported with no annotator, or the answer to a review."""


def settle(votes: Sequence[Vote]) -> int | None:
    """The index of the vote that holds, among votes from oldest to newest. None if they dispute it.

    A ruling replaces all that came before it. After it, each annotator's newest label counts once,
    and a label holds if more than half of them gave exactly it.
    """
    newest: dict[str | None, int] = {}
    for index, vote in enumerate(votes):
        if vote.annotator is None or None in newest:
            newest.clear()
        newest[vote.annotator] = index
    counts = Counter(votes[index].aspects for index in newest.values())
    winners = (x for x in newest.values() if 2 * counts[votes[x].aspects] > len(newest))
    return max(winners, default=None)
