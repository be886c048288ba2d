"""Shares of a corpus with 95% intervals, from a model's guesses and a few blind labels.

This is prediction-powered inference (Angelopoulos et al. 2023) in the form that surveys call the
regression estimator. Labelled posts are counted. For the rest, the model's probabilities are
corrected by a linear fit of its errors on the blind posts. The fit matters because the queue takes
the hard posts away, so that those left are easier than the blind ones.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from labeler.core.blind_draw import Corpus, Mask, Rows, starts_of_runs
from labeler.core.questions import FEWEST_BLIND

Table = NDArray[np.floating]
"""A row per post, and a column per question, such as "has it a negative aspect?"."""

Answers = NDArray[np.floating] | NDArray[np.int8]

_Z = 1.96
_RIDGE = 1.0
_NEARLY_ALL = 0.98
_RARE = 10
"""Fewer blind posts than this are expected to have a rare label."""
_UNSEEN_ERRORS = 0.5
"""Added to the errors that were seen, so that a lucky sample does not claim to be exact."""


class Basis(StrEnum):
    """What a share rests on."""

    COUNTED = "counted"
    """Every post has a label."""
    CORRECTED = "corrected"
    """The group's own blind labels."""
    BORROWED = "borrowed"
    """It has too few, so the model is assumed to err here as it does on all the blind posts."""
    MODEL = "model"
    """The model's answers, uncorrected."""
    LABELLED = "labelled"
    """The labelled posts alone, since the model has read none of the others."""


class Estimate(NamedTuple):
    basis: Basis
    blind: int
    shares: Sequence[float] | None
    """One for each question. None if nothing is known of any post."""
    lows: Sequence[float] | None = None
    highs: Sequence[float] | None = None


@dataclass(frozen=True, slots=True)
class Guesses:
    """The model's view. Only the rows of the posts that were read, and of blind ones, count."""

    is_read: Mask
    """A random part of the unlabelled train posts, which may be all of them."""
    chances: Table
    answers: Answers
    """0 or 1."""
    doubts: NDArray[np.floating]
    """What the queue orders posts by."""


class Estimator:
    """`known` has the answers of labelled posts. `truth` has a row for each of `blind`."""

    def __init__(
        self, corpus: Corpus, known: Answers, guesses: Guesses, blind: Rows, truth: Table
    ) -> None:
        self._corpus, self._known, self._guesses = corpus, known, guesses
        self.corrects = len(blind) >= FEWEST_BLIND
        self._blind = blind if self.corrects else blind[:0]
        if not self.corrects:
            return
        left = guesses.doubts[guesses.is_read]
        self._hardest_left = np.quantile(left, _NEARLY_ALL) if len(left) else np.inf
        clues = self._clues(blind)
        self._centre, errors = clues.mean(0), truth - clues[:, :-1]
        centred = clues - self._centre
        # How far each blind post's error moves each slope.
        ridge = _RIDGE * np.eye(len(self._centre))
        self._pull = np.linalg.solve(centred.T @ centred + ridge, centred.T)
        self._slopes, self._bias = self._pull @ errors, errors.mean(0)
        self._residuals = truth - self._corrected(clues)
        self._leverage = (centred * self._pull.T).sum(1)

    def _clues(self, rows: Rows) -> Table:
        """The chances, and whether the queue has taken nearly all train posts as hard as this."""
        is_beyond = self._guesses.doubts[rows] > self._hardest_left
        return np.column_stack([self._guesses.chances[rows], is_beyond]).astype(float)

    def _corrected(self, clues: Table) -> Table:
        corrected: Table = clues[..., :-1] + self._bias + (clues - self._centre) @ self._slopes
        return corrected

    def of(self, rows: Rows) -> Estimate:
        """For the posts in `rows`, which must be in ascending order."""
        is_labelled = self._corpus.is_labelled[rows]
        counts, rest = self._known[rows[is_labelled]].sum(0, dtype=float), rows[~is_labelled]
        read, own = rest[self._guesses.is_read[rest]], np.isin(self._blind, rows)
        blind = int(own.sum())

        def with_counts(shares: Table) -> list[float]:
            return [*map(float, (counts + len(rest) * shares.clip(0, 1)) / len(rows))]

        if not len(rest):
            return Estimate(Basis.COUNTED, blind, *[with_counts(counts)] * 3)
        if blind >= FEWEST_BLIND:
            found = self.of_unlabelled(rest, own)
            return Estimate(Basis.CORRECTED, blind, *map(with_counts, found))
        if len(read) and self.corrects:
            shares = self._corrected(self._clues(read).mean(0))
            return Estimate(Basis.BORROWED, blind, with_counts(shares))
        if len(read):
            answers = self._guesses.answers[read].mean(0, dtype=float)
            return Estimate(Basis.MODEL, blind, with_counts(answers))
        labelled = len(rows) - len(rest)
        return Estimate(Basis.LABELLED, blind, with_counts(counts / labelled) if labelled else None)

    def errors_at_front(self, size: int, pool: int) -> float:
        """How many predictions are wrong among the `size` most doubtful of `pool` train posts."""
        read = np.flatnonzero(self._guesses.is_read)
        front = read[np.argsort(-self._guesses.doubts[read])[: math.ceil(size * len(read) / pool)]]
        return size * float(1 - self._corrected(self._clues(front))[:, -1].clip(0, 1).mean())

    def of_unlabelled(self, rest: Rows, own: Mask | None = None) -> tuple[Table, Table, Table]:
        """Their shares, lows and highs. `own` picks the blind posts of their group, or else all."""
        own = np.ones(len(self._blind), bool) if own is None else own
        clues, blind = self._clues(self._blind[own]), int(own.sum())
        usual, uneven, repeated = self._usual_clues(rest, clues)
        offset = self._residuals[own].mean(0)
        residuals = self._residuals - own[:, None] * offset
        # Enlarged, since a fit always looks better on its own posts.
        squares = residuals**2 / (1 - self._leverage - own / blind)[:, None].clip(min=0.1)
        weights = own / blind + (usual - clues.mean(0)) @ self._pull
        variances = (
            weights**2 @ (squares + _UNSEEN_ERRORS / blind)  # other posts could have been drawn
            + uneven * self._corrected(clues).var(0, ddof=1)  # or read
            + repeated * squares[own].mean(0)  # and the model errs by chance on the rest too
        )
        shares = (self._corrected(usual) + offset).clip(0, 1)
        lows, highs = _wilson(shares, variances, blind)
        # Wilson's end is too close to a share that is rare, or that is of a small group. It never
        # reaches 0, and the model gives some chance even to a label that no post has.
        is_thin = (blind * shares < _RARE) | (not own.all())
        half = _Z * np.sqrt(variances) * is_thin
        lows, highs = np.minimum(lows, shares - half), np.maximum(highs, shares + half)
        return shares, lows.clip(0, 1), highs.clip(0, 1)

    def _usual_clues(self, rest: Rows, of_blind: Table) -> tuple[Table, float, float]:
        """The mean clues of unlabelled posts, though the model has not read them all.

        Those that were read stand for the other train posts, and the blind ones for dev and test
        posts. Also return the sums of squares of how wrongly that weighs each text, and of each
        text's true weight. They go by text, since the model errs alike on all its copies.
        """
        is_read, starts = self._guesses.is_read[rest], starts_of_runs(self._corpus.texts[rest])
        copies = np.diff(starts, append=len(rest))
        unread_copies = copies - np.add.reduceat(is_read, starts, dtype=int)
        read = rest[is_read]
        by_read = (self._corpus.is_trainable[rest] & ~is_read).sum() if len(read) else 0
        by_blind = len(rest) - len(read) - by_read
        total = self._clues(read).sum(0) + by_blind * of_blind.mean(0)
        uneven = unread_copies @ unread_copies + by_blind**2 / len(of_blind)
        if by_read:
            distinct = read[starts_of_runs(self._corpus.texts[read])]
            total += by_read * self._clues(distinct).mean(0)
            uneven += by_read**2 / len(distinct)
        return total / len(rest), uneven / len(rest) ** 2, copies @ copies / len(rest) ** 2


def _wilson(shares: Table, variances: Table, blind: int) -> tuple[Table, Table]:
    """Wilson's interval, for the number of labels alone that would give this variance."""
    middling = (blind * shares + 0.5) / (blind + 1)
    slack = _Z**2 * variances / (middling * (1 - middling))
    middle = (shares + slack / 2) / (1 + slack)
    half = np.sqrt(slack * (shares * (1 - shares) + slack / 4)) / (1 + slack)
    return middle - half, middle + half
