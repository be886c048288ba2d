"""Which label holds when a post has several."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from labeler.core.posts import Aspect, Span, explicit_spans

FIRST_ROUND = "first"
"""The labels that came with their rows. Any other ruling replaces them, even an older one."""
REVIEW = "review"
"""How the round starts of the answers to one review."""


class Vote(NamedTuple):
    aspects: tuple[Aspect, ...] | None
    """None for "Unusable"."""
    annotator: str | None
    round: str | None = None
    """Set for a ruling. Rulings made together, such as those of one import, share a round."""
    post_id: str = ""
    """Rows with one text are settled together, and an annotator has a vote on each row."""
    import_id: int | None = None
    """Of the votes of one import, none is newer than another."""


def settle(votes: Sequence[Vote]) -> int | None:
    """The index of the vote that holds, among votes from oldest to newest. None if disputed.

    The newest round of rulings decides, and without one the annotators do. A label holds if more
    than half of those votes are exactly it. A vote with no annotator is a ruling.
    """
    rounds = defaultdict(list)
    for index, vote in enumerate(votes):
        if vote.round or vote.annotator is None:
            rounds[vote.round or FIRST_ROUND].append(index)
    if not rounds:
        return _majority(votes, _newest_of_each(votes, range(len(votes))))
    name = max(rounds, key=lambda each: (each != FIRST_ROUND, rounds[each][0]))
    rulings = rounds[name]
    if name.startswith(REVIEW):  # a second answer to a review is no new ruling
        return rulings[0]
    if (winner := _majority(votes, rulings)) is not None:
        return winner
    # Rulings that disagree decide nothing, so the labels that annotators gave after them do.
    tied_import = votes[rulings[-1]].import_id
    later = [
        index
        for index, vote in enumerate(votes)
        if index > rulings[-1] and vote.annotator and vote.aspects is not None
        if tied_import is None or vote.import_id != tied_import
    ]
    return _majority(votes, _newest_of_each(votes, later))


def _newest_of_each(votes: Sequence[Vote], indexes: Sequence[int]) -> list[int]:
    newest: dict[tuple[str, str | None], dict[object, int]] = defaultdict(dict)
    for index in indexes:
        vote = votes[index]
        own = newest[vote.post_id, vote.annotator]
        if own and (vote.import_id is None or votes[max(own.values())].import_id != vote.import_id):
            own.clear()
        own[vote.aspects] = index
    return [index for own in newest.values() for index in own.values()]


def _majority(votes: Sequence[Vote], indexes: Sequence[int]) -> int | None:
    """ "Unusable" counts only where nobody gave a label."""
    counted = [x for x in indexes if votes[x].aspects is not None] or indexes
    counts = Counter(votes[index].aspects for index in counted)
    return max((x for x in counted if 2 * counts[votes[x].aspects] > len(counted)), default=None)


def settled_label(
    votes: Sequence[Vote], given_spans: Sequence[Span]
) -> tuple[int, tuple[Aspect, ...] | None] | None:
    """The newest vote that holds and the label, which is None for "Unusable". None if disputed.

    Where spans come with the post, one row may judge "Paris" and another "Orly". Each span is then
    settled by itself, and the label is made of the winners.
    """
    covered = {explicit_spans(vote.aspects) for vote in votes if vote.aspects}
    judged = {span for spans in covered for span in spans}.intersection(given_spans)
    if len(covered) < 2 or not judged:
        index = settle(votes)
        return None if index is None else (index, votes[index].aspects)
    by_span = [
        {span: tuple(same) for span, same in groupby(vote.aspects or (), lambda x: x.span)}
        for vote in votes
    ]
    winners = []
    for span in sorted(judged):
        indexes = [i for i, vote in enumerate(votes) if vote.aspects is None or span in by_span[i]]
        narrowed = [
            votes[i]._replace(aspects=votes[i].aspects and by_span[i][span]) for i in indexes
        ]
        if (place := settle(narrowed)) is None:
            return None
        if narrowed[place].aspects is None:
            return indexes[place], None
        winners.append((indexes[place], by_span[indexes[place]][span]))
    return max(index for index, _ in winners), tuple(x for _, same in winners for x in same)
