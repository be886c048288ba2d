"""The unlabelled posts, sorted into what the queue can do with each."""

import math
from array import array
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

import numpy as np
from sqlalchemy import Connection

from labeler.core.outlook import HEAD, Answer, Candidate, Layout, Outlook
from labeler.core.posts import Role
from labeler.core.scheme import Scheme
from labeler.queue.chances import Correction, Outlooks, Table
from labeler.queue.forecast import Forecast, forecast
from labeler.queue.quota_names import Wanted
from labeler.store import candidates as stored
from labeler.store.database import task_of

SAMPLE = 20_000
"""So many random posts stand for a pool of any size."""


class Pool:
    """Every list keeps the order of `candidates`, which should be a random one.

    Of a text and its retweets only the first counts, and none if that text has a label.
    """

    def __init__(
        self,
        candidates: Iterable[Candidate],
        scheme: Scheme,
        answers: Sequence[Answer] = (),
        labelled_keys: Collection[str] = (),
    ) -> None:
        self.train: list[str] = []
        self.scored: list[str] = []
        """`errors`, `deltas` and the chances have a row for each."""
        self.unscored: list[str] = []
        self.dev: list[str] = []
        self.later: list[Candidate] = []
        """Retweets, skipped posts, and those that can neither teach nor measure."""
        self._layout = layout = Layout(scheme)
        errors, deltas = array("f"), array("d")

        def outlooks() -> Iterator[Outlook]:
            for post_id, _, _, delta, outlook, _ in self._of_train(candidates, {*labelled_keys}):
                if outlook is None or not layout.fits(outlook):
                    self.unscored.append(post_id)
                    continue
                self.scored.append(post_id)
                errors.append(HEAD.unpack_from(outlook)[1])
                deltas.append(math.inf if delta is None else delta)
                yield outlook

        self._outlooks = Outlooks.of(layout, outlooks())
        self._correction = Correction(layout, answers)
        self.errors = np.frombuffer(errors, np.float32)
        """How many aspects a check of each post is expected to put right."""
        self.deltas = np.frombuffer(deltas)
        """Infinite where no aspect was found."""

    def _of_train(self, candidates: Iterable[Candidate], seen: set[str]) -> Iterator[Candidate]:
        """Put each post on its list, and pass on those of `train`."""
        for candidate in candidates:
            post_id, role, key, delta, _, skipped = candidate
            is_repeat = key in seen
            seen.add(key)
            if skipped or is_repeat or role is Role.TEST:
                self.later.append(Candidate(post_id, role, "", delta, None, skipped))
            elif role is Role.DEV:
                self.dev.append(post_id)
            else:
                self.train.append(post_id)
                yield candidate

    def chances(self, names: Collection[str], rows: Sequence[int] | None = None) -> Table:
        """A row for each of those scored posts, or for all, and a column for each quota."""
        some = self._outlooks if rows is None else self._outlooks[np.array(rows, np.intp)]
        columns = [self._correction.chances(some, name) for name in names]
        return np.array(columns, np.float32).reshape(len(names), len(some)).T

    def forecast(self, short: Mapping[str, int], share: float = 1) -> Forecast | None:
        """None while no model has read a post. `share` is how much of the pool this is."""
        if self.unscored and not self.scored:
            return None
        apart = [x for x in short if Wanted.named(x, self._layout.scheme).is_combination]
        return forecast(self._sampled(short), round(len(self.train) / share), short, apart)

    def expected_counts(self, names: Collection[str]) -> dict[str, float]:
        """The scored posts are a random part of the pool, so they stand for all of it."""
        chances = self._sampled(names)
        counts = chances.sum(0, dtype=float) * len(self.train) / max(len(chances), 1)
        return dict(zip(names, counts.tolist(), strict=True))

    def _sampled(self, names: Collection[str]) -> Table:
        return self.chances(names, range(min(SAMPLE, len(self.scored))))


def read_pool(
    connection: Connection, version: int | None, seed: int, most: int | None = None
) -> Pool:
    answers, annotated = stored.answers(connection), stored.annotated_keys(connection)
    found = stored.candidates(connection, version, seed, most)
    return Pool(found, task_of(connection).scheme, answers, annotated)
