"""What a prediction lets us expect of a post's label. It is all that the queue knows of a post."""

import math
import struct
from collections.abc import Mapping, Sequence
from heapq import nlargest
from typing import NamedTuple

from labeler.core.posts import Aspect, Role, digest
from labeler.core.predictions import PredictedAspect, Prediction
from labeler.core.scheme import ONLY_SPANS, Scheme

Outlook = bytes
"""A `HEAD`, then a row of float32 for each predicted aspect, and one for an overlooked aspect."""

HEAD = struct.Struct("<4sf")
"""The mark of its layout, and the post's expected errors."""

_KEPT_CATEGORIES = 4


class Candidate(NamedTuple):
    """An unlabelled post. It has no `outlook` until it is scored."""

    post_id: str
    role: Role
    text_key: str
    """A hash that retweets share. It also gives the random order."""
    delta: float | None = None
    outlook: Outlook | None = None
    skipped: bool = False


class Answer(NamedTuple):
    """What was expected of a post before it was labelled, and the label that it got."""

    outlook: Outlook
    label: Sequence[Aspect]


class Layout:
    """How the outlooks of one scheme are stored. It is part of the database.

    A row has, for each of `labels`, the chance that the aspect is real and has that label. Then
    come its likeliest categories, each as its place in the scheme and its chance.
    """

    def __init__(self, scheme: Scheme) -> None:
        self.scheme = scheme
        self.labels = (*scheme.labels, ONLY_SPANS)
        self._kept = min(_KEPT_CATEGORIES, len(scheme.categories))
        self._places = {name: place for place, name in enumerate(scheme.categories)}
        self._neutral = scheme.label_named("neutral")
        self.row = struct.Struct(f"<{len(self.labels) + 2 * self._kept}f")
        self._mark = bytes.fromhex(digest(*self.labels, *scheme.categories))[:4]

    def fits(self, outlook: Outlook) -> bool:
        """A loop that was running while the scheme changed may have stored one that does not."""
        return outlook.startswith(self._mark)

    def outlook_of(self, prediction: Prediction) -> Outlook:
        aspects = prediction.aspects
        shares = [self._shares(each.probabilities or {ONLY_SPANS: 1.0}) for each in aspects]
        rows = (
            self._row(_chance_real(each), share, each.categories)
            for each, share in zip(aspects, shares, strict=True)
        )
        head = HEAD.pack(self._mark, expected_errors(prediction))
        return b"".join([head, *rows, self._row(prediction.missed, self._overlooked(shares), {})])

    def _shares(self, probabilities: Mapping[str, float]) -> list[float]:
        by_name = self._by_current_name(probabilities)
        return [by_name.get(label, 0.0) for label in self.labels]

    def _by_current_name(self, chances: Mapping[str, float]) -> dict[str, float]:
        found: dict[str, float] = {}
        for old_name, chance in chances.items():
            name = self.scheme.current_name(old_name)
            found[name] = found.get(name, 0.0) + chance
        return found

    def _overlooked(self, others: Sequence[list[float]]) -> list[float]:
        """It is like the others or, where the scheme has such a label, as often neutral."""
        labels = self.scheme.labels
        others = others or [self._shares(dict.fromkeys(labels, 1 / len(labels)))]
        alike = [sum(column) / len(others) for column in zip(*others, strict=True)]
        if self._neutral is None:
            return alike
        return [
            (x + (name == self._neutral)) / 2 for name, x in zip(self.labels, alike, strict=True)
        ]

    def _row(self, is_real: float, shares: list[float], categories: Mapping[str, float]) -> bytes:
        named = self._by_current_name(categories).items()
        known = [(x, self._places[name]) for name, x in named if name in self._places]
        likeliest = nlargest(self._kept, [*known, *[(0.0, 0)] * self._kept])
        placed = (each for chance, place in likeliest for each in (place, chance))
        return self.row.pack(*(is_real * each for each in shares), *placed)


def _chance_real(aspect: PredictedAspect) -> float:
    """A span with doubtful edges is usually still an aspect."""
    return aspect.confidence if aspect.is_implicit else math.sqrt(aspect.confidence)


def expected_errors(prediction: Prediction) -> float:
    """How many aspects a check of the post would put right."""
    return sum(1 - chance_right(each) for each in prediction.aspects) + prediction.missed


def chance_right(aspect: PredictedAspect) -> float:
    """That its span, its label and its category are all right."""
    label = max(aspect.probabilities.values(), default=1)
    return aspect.confidence * label * max(aspect.categories.values(), default=1)
