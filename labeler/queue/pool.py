"""The unlabelled posts, sorted into what the queue can do with each."""

import math
from array import array
from collections.abc import Collection, Iterable, Mapping, Sequence

import numpy as np

from labeler.core.outlook import COMBINATIONS, Answer, Candidate
from labeler.core.posts import Role
from labeler.queue.forecast import Forecast, correction, forecast


class Pool:
    """Every list keeps the order of `candidates`, which should be a random one.

    Of a text and its retweets only the first counts, and none if that text has a label.
    """

    def __init__(
        self,
        candidates: Iterable[Candidate],
        answers: Sequence[Answer] = (),
        labelled_keys: Collection[str] = (),
    ) -> None:
        self.train: list[str] = []
        self.dev: list[str] = []
        self.later: list[Candidate] = []
        """Retweets, skipped posts, and those that can neither teach nor measure."""
        outlooks, deltas, places = array("f"), array("d"), array("q")
        seen = set(labelled_keys)
        for candidate in candidates:
            post_id, role, key, delta, outlook, skipped = candidate
            is_repeat = key in seen
            seen.add(key)
            if skipped or is_repeat or role is Role.TEST:
                self.later.append(Candidate(post_id, role, "", delta, None, skipped))
                continue
            if role is Role.DEV:
                self.dev.append(post_id)
                continue
            if outlook is not None:
                places.append(len(self.train))
                outlooks.extend(outlook)
                deltas.append(math.inf if delta is None else delta)
            self.train.append(post_id)
        self.scored = [self.train[place] for place in places]
        """`chances`, `doubts` and `deltas` have a row for each."""
        self.unscored = [self.train[x] for x in np.delete(np.arange(len(self.train)), places)]
        rows = np.frombuffer(outlooks, np.float32).reshape(-1, len(COMBINATIONS) + 1)
        self.chances = rows[:, :-1] @ correction(answers)
        self.doubts = rows[:, -1]
        self.deltas = np.frombuffer(deltas)
        """Infinite where no aspect was found."""

    def forecast(self, short: Mapping[str, int], share: float = 1) -> Forecast | None:
        """None while no model has read a post. `share` is how much of the pool this is."""
        if self.unscored and not self.scored:
            return None
        return forecast(self.chances, round(len(self.train) / share), short)

    def expected_counts(self) -> dict[str, float]:
        """The scored posts are a random part of the pool, so they stand for all of it."""
        counts = self.chances.sum(0, dtype=float) * len(self.train) / max(len(self.scored), 1)
        return dict(zip(COMBINATIONS, counts.tolist(), strict=True))
