"""Each post's chance of filling a quota. It is worked out only for the quotas that are open."""

from array import array
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import combinations
from typing import Self

import numpy as np
from numpy.typing import NDArray

from labeler.core.outlook import HEAD, Answer, Layout, Outlook
from labeler.queue.quota_names import Wanted, filled_by

Table = NDArray[np.float32]
Rows = NDArray[np.intp]

_PRIOR_ANSWERS = 8
_ANSWERS_THAT_HALVE = 100
_FITTING_ROUNDS = 30


class Outlooks:
    """Those of many posts, as the model gave them. A post's aspects are taken to be independent."""

    def __init__(self, layout: Layout, aspects: Table, sizes: Rows) -> None:
        """`aspects` are the rows of all the posts, and `sizes` how many each has."""
        self.layout, self._aspects, self._sizes = layout, aspects, sizes
        self._starts = sizes.cumsum() - sizes

    @classmethod
    def of(cls, layout: Layout, outlooks: Iterable[Outlook]) -> Self:
        joined, sizes = bytearray(), array("q")
        for outlook in outlooks:
            joined += outlook[HEAD.size :]
            sizes.append((len(outlook) - HEAD.size) // layout.row.size)
        aspects = np.frombuffer(joined, "<f4").reshape(-1, layout.row.size // 4)
        return cls(layout, aspects, np.array(sizes, np.intp))

    def __len__(self) -> int:
        return len(self._sizes)

    def __getitem__(self, posts: Rows) -> Outlooks:
        sizes = self._sizes[posts]
        shifts = np.repeat(self._starts[posts] - (sizes.cumsum() - sizes), sizes)
        return Outlooks(self.layout, self._aspects[np.arange(len(shifts)) + shifts], sizes)

    def chances(self, wanted: Wanted) -> NDArray[np.float64]:
        if wanted.is_combination:
            return self._exactly(wanted.labels)
        fills = self._has(wanted.labels) if wanted.labels else self._is_real
        if wanted.category:
            fills = fills * self._is_of(wanted.category)
        return 1 - self._of_every_aspect(1 - fills)

    @cached_property
    def plain(self) -> dict[Wanted, Table]:
        """The chances of no aspect, and of each label alone."""
        chosen = [(), *((label,) for label in self.layout.labels)]
        return {Wanted(x, is_combination=True): self._exactly(x).astype(np.float32) for x in chosen}

    def _exactly(self, labels: Sequence[str]) -> NDArray[np.float64]:
        """By inclusion and exclusion, from the chances that no label is outside a part of them."""
        chances, is_possible = np.zeros(len(self)), self._sizes >= len(labels)
        if is_possible.any():
            some = self if is_possible.all() else self[np.flatnonzero(is_possible)]
            chances[is_possible] = sum(
                (-1) ** (len(labels) - size)
                * some._of_every_aspect(1 - some._is_real + some._has(part))
                for size in range(len(labels) + 1)
                for part in combinations(labels, size)
            )
        return chances.clip(0, 1)

    @cached_property
    def _is_real(self) -> NDArray[np.float64]:
        return self._has(self.layout.labels).clip(max=1)

    def _has(self, labels: Sequence[str]) -> NDArray[np.float64]:
        total = np.zeros(len(self._aspects))
        for column, label in enumerate(self.layout.labels):
            if label in labels:
                total += self._aspects[:, column]
        return total

    def _is_of(self, category: str) -> NDArray[np.float64]:
        known, first = self.layout.scheme.categories, len(self.layout.labels)
        places, chances = self._aspects[:, first::2], self._aspects[:, first + 1 :: 2]
        return np.asarray(np.einsum("ij,ij->i", places == known.index(category), chances), float)

    def _of_every_aspect(self, chances: NDArray[np.float64]) -> NDArray[np.float64]:
        return np.multiply.reduceat(chances.clip(0, 1), self._starts)


class Correction:
    """How often a quota was filled where the model expected that, or expected something else.

    It starts from trusting the model. Later answers weigh more, since the model changes.
    """

    def __init__(self, layout: Layout, answers: Sequence[Answer]) -> None:
        usable = [each for each in answers if layout.fits(each.outlook)]
        self._expected = Outlooks.of(layout, (each.outlook for each in usable))
        self._filled = [filled_by(each.label) for each in usable]
        self._weights = 0.5 ** (np.arange(len(usable))[::-1, None] / _ANSWERS_THAT_HALVE)
        self._rates: dict[Wanted, Table] = {}

    def chances(self, outlooks: Outlooks, name: str) -> Table:
        wanted = Wanted.named(name, outlooks.layout.scheme)
        if wanted not in self._rates:
            self._rates[wanted] = self._fitted(wanted)
        return np.asarray(self._rates[wanted] @ _cases(outlooks, wanted))

    def _fitted(self, wanted: Wanted) -> Table:
        """Expectation-maximisation, from a start that rules no mistake out."""
        expected = _cases(self._expected, wanted).T
        is_filled = np.array([str(wanted) in each for each in self._filled], bool)
        trust = np.arange(expected.shape[1]) == 0
        rates = np.where(trust, 0.9, 0.01)
        for _ in range(_FITTING_ROUNDS):
            blame = expected * np.where(is_filled[:, None], rates, 1 - rates)
            blame *= self._weights / blame.sum(1, keepdims=True).clip(min=1e-12)
            rates = (_PRIOR_ANSWERS * trust + is_filled @ blame) / (_PRIOR_ANSWERS + blame.sum(0))
        return rates.astype(np.float32)


def _cases(outlooks: Outlooks, wanted: Wanted) -> Table:
    """A row each: the chances of what is wanted, of what it may be taken for, and of all else."""
    plain = outlooks.plain if wanted.is_combination else {}
    own = plain[wanted] if wanted in plain else outlooks.chances(wanted)
    rivals = [chances for other, chances in plain.items() if other != wanted]
    return np.array([own, *rivals, (1 - own - sum(rivals)).clip(min=0)], np.float32)
