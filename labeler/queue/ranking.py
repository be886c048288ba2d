"""The order in which posts are put before annotators."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, islice

import numpy as np
from numpy.typing import NDArray

from labeler.core.outlook import Candidate
from labeler.core.picks import Order, Pick
from labeler.core.posts import DEV_ONE_IN, Role
from labeler.queue.duplicates import SeenTexts, Texts
from labeler.queue.pool import Pool
from labeler.queue.variety import Variety

REMEMBERED_LABELS = 3000
"""Near-duplicates of so many of the latest labels are held back."""

_SHORTLIST = 400
_SHORTLIST_PER_QUOTA = 100
_SHORTLIST_FOR_QUOTAS = 2000
_RECENT_LABELS = 300
_NEARLY_BEST = 0.8
_WORTH_FINISHING = 0.5
_LIKELY = 0.5
_AS_GOOD_AS_FULL = 0.2
_MOST_COPIES = 20_000
_REPEAT = "It nearly repeats another post, so it comes late."


@dataclass(frozen=True, slots=True)
class Situation:
    """Where the labelling stands. Even in a simulation, it holds no unlabelled post's label."""

    short: Mapping[str, int] = field(default_factory=dict)
    """What each open quota lacks."""
    dev_wanted: int = 0
    labels: int = 0
    """Of all roles. With it, every fifth label is blind however often the order changes."""
    labelled_texts: Sequence[str] = ()
    """Of train posts, oldest first."""
    in_flight: Sequence[str] = ()
    """Posts that annotators probably have open."""


def rank(
    pool: Pool, size: int, situation: Situation, texts: Texts, order: Order = Order.GUIDED
) -> list[Pick]:
    """The next `size` posts. A longer ranking starts with the shorter one.

    Every fifth is a random dev post until enough of them are in. Other dev and test posts cannot
    improve the model, so they wait until the train posts run out.
    """
    train = _Guide(pool, situation, texts).picks() if order is Order.GUIDED else _plain(pool, order)
    picks = [*islice(train, size)]
    dev = pool.dev[: situation.dev_wanted]
    for number, post_id in enumerate(dev[:size], 1):
        place = number * DEV_ONE_IN - 1 - situation.labels % DEV_ONE_IN
        picks.insert(place, Pick.to_measure(post_id))
    left_over = map(Pick.to_measure, pool.dev[len(dev) :])
    later = (_late(x) for skipped in (False, True) for x in pool.later if x.skipped == skipped)
    return [*islice(chain(picks, left_over, later), size)]


def _late(candidate: Candidate) -> Pick:
    if candidate.role is not Role.TRAIN:
        return Pick.to_measure(candidate.post_id)
    reason = (
        "It was skipped before. If it cannot be labelled, call it unusable."
        if candidate.skipped
        else _REPEAT
    )
    return Pick(candidate.post_id, candidate.delta, False, reason)


def _plain(pool: Pool, order: Order) -> Iterator[Pick]:
    at_random = partial(Pick.because, "Drawn at random.")
    if order is Order.RANDOM:
        return map(at_random, pool.train)
    by_delta = map(partial(_scored, pool), np.argsort(pool.deltas, kind="stable"))
    return chain(by_delta, map(at_random, pool.unscored))


def _scored(pool: Pool, row: int, quota: str | None = None) -> Pick:
    return Pick.scored(pool.scored[row], float(pool.deltas[row]), float(pool.errors[row]), quota)


class _Guide:
    """One ranking of the train posts. Each text is read at most once, and only when needed."""

    def __init__(self, pool: Pool, situation: Situation, texts: Texts) -> None:
        self._pool = pool
        self._situation = situation
        self._texts = texts
        self._recent = situation.labelled_texts[-_RECENT_LABELS:]
        self._seen = SeenTexts(situation.labelled_texts[-REMEMBERED_LABELS:])
        self._read: set[str] = set()
        self._copies: set[str] = set()

    def picks(self) -> Iterator[Pick]:
        pool = self._pool
        by_errors = np.argsort(-pool.errors, kind="stable")
        yield from self._from_shortlist(by_errors)
        yield from (_scored(pool, row) for row, _ in self._distinct(pool.scored, by_errors))

        unread = partial(Pick.because, "Drawn to cover the pool, before a model had read it.")
        rows = range(len(pool.unscored))
        sample = dict(self._first_distinct(pool.unscored, rows, _SHORTLIST))
        yield from (unread(pool.unscored[row]) for row in _spread(sample, self._recent))
        yield from (unread(pool.unscored[row]) for row, _ in self._distinct(pool.unscored, rows))

        delta_of = dict(zip(pool.scored, pool.deltas.tolist(), strict=True))
        for post_id in filter(self._copies.__contains__, pool.train):
            yield Pick.because(_REPEAT, post_id, delta_of.get(post_id, np.inf))

    def _from_shortlist(self, by_errors: NDArray[np.intp]) -> Iterator[Pick]:
        """A pick that is 60% likely to be NEG counts as 0.6 of a label toward the NEG quota.

        It also lowers the merit of posts with similar words.
        """
        pool, short = self._pool, self._situation.short
        flying = [pool.scored.index(x) for x in self._situation.in_flight if x in pool.scored]
        listed = dict(self._first_distinct(pool.scored, flying, len(flying)))
        flying = [*range(len(listed))]
        for name in short:
            likeliest = np.argsort(-pool.chances([name])[:, 0], kind="stable")
            most = min(_SHORTLIST_PER_QUOTA, math.ceil(_SHORTLIST_FOR_QUOTAS / len(short)))
            listed |= self._first_distinct(pool.scored, likeliest, most)
        listed |= self._first_distinct(pool.scored, by_errors, _SHORTLIST)

        rows, texts = [*listed], [*listed.values()]
        chase = _Chase(pool, short, rows)
        variety = Variety(texts, self._recent)
        is_free = np.ones(len(rows), bool)
        for _ in rows:
            merit = pool.errors[rows] * variety.novelty.clip(min=0)
            quota, choices = chase.next_aim(is_free, flying) or (None, is_free)
            index = int(np.where(choices, merit, -1).argmax())
            is_free[index] = False
            chase.count(index)
            variety.take(index)
            yield _scored(pool, rows[index], quota)

    def _first_distinct(
        self, post_ids: Sequence[str], rows: Iterable[int], most: int
    ) -> Iterator[tuple[int, str]]:
        unread = (row for row in rows if post_ids[row] not in self._read)
        while chunk := [*islice(unread, most)]:
            chosen = [post_ids[row] for row in chunk]
            self._read.update(chosen)
            for row, post_id, text in zip(chunk, chosen, self._texts(chosen), strict=True):
                # The limit keeps a pool that is nearly all one text from being read whole.
                if len(self._copies) >= _MOST_COPIES or self._seen.admit(text):
                    most -= 1
                    yield row, text
                else:
                    self._copies.add(post_id)

    def _distinct(self, post_ids: Sequence[str], rows: Iterable[int]) -> Iterator[tuple[int, str]]:
        remaining = iter(rows)
        while found := [*self._first_distinct(post_ids, remaining, _SHORTLIST)]:
            yield from found


def _spread(texts: Mapping[int, str], labelled: Sequence[str]) -> Iterator[int]:
    """Each next post is the one least like any before it."""
    rows = [*texts]
    variety, is_free = Variety([*texts.values()], labelled), np.ones(len(rows), bool)
    for _ in rows:
        index = int(np.where(is_free, variety.novelty, -1).argmax())
        is_free[index] = False
        variety.take(index)
        yield rows[index]


class _Chase:
    """What the quotas will still lack once the posts picked so far are labelled."""

    def __init__(self, pool: Pool, short: Mapping[str, int], rows: Sequence[int]) -> None:
        self._names = [*short]
        self._lacking = np.array([*short.values()], float)
        self._supply = np.array([*pool.expected_counts(short).values()]) + 1e-9
        self._chances = pool.chances(short, rows)
        forecast = pool.forecast(short)
        is_given_up = np.array([not forecast or name in forecast.given_up for name in short], bool)
        # For a quota that was given up, only posts that are likely to fill it still count.
        self._chances = np.where(is_given_up & (self._chances < _LIKELY), 0, self._chances)

    def count(self, index: int) -> None:
        self._lacking -= self._chances[index]

    def next_aim(
        self, is_free: NDArray[np.bool_], flying: Sequence[int]
    ) -> tuple[str, NDArray[np.bool_]] | None:
        """The scarcest open quota, and the posts that are about the likeliest to fill it."""
        chances = self._chances * is_free[:, None] * (self._lacking > _AS_GOOD_AS_FULL)
        best = chances.max(0, initial=0)
        if not best.any():
            return None
        # A post that is open on a screen will be labelled anyway, so it is counted first.
        for index in flying:
            if (serves := chances[index] > _WORTH_FINISHING * best).any():
                column = int((chances[index] * serves).argmax())
                return self._names[column], np.arange(len(is_free)) == index
        column = int(np.where(best > 0, self._lacking / self._supply, -1).argmax())
        return self._names[column], chances[:, column] >= _NEARLY_BEST * best[column]
