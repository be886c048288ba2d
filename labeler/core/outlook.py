"""What a prediction lets us expect of a post's label. It is all that the queue knows of a post."""

import struct
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

from labeler.core.posts import Role
from labeler.core.predictions import PredictedAspect, Prediction
from labeler.core.scheme import ONLY_SPANS, SCHEME, Sentiment, combination

_BITS = {sentiment: 1 << place for place, sentiment in enumerate(SCHEME.labels)}
_SETS = 1 << len(_BITS)

COMBINATIONS = (
    *(combination(x for x, bit in _BITS.items() if held & bit) for held in range(_SETS)),
    ONLY_SPANS,
)

Outlook = Sequence[float]
"""The probability of each of COMBINATIONS, then the doubt. The order is part of the database."""

_STORED = struct.Struct(f"<{len(COMBINATIONS) + 1}f")
_ERRORS = struct.Struct("<f")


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
    """What was expected of a post before it was labelled, and the combination that it got."""

    outlook: Outlook
    combination: str


def outlook_of(prediction: Prediction) -> list[float]:
    return [*_chances(prediction), doubt_of(prediction)]


def packed(outlook: Outlook, errors: float | None = None) -> bytes:
    """`errors` are the post's `expected_errors`. Predictions stored up to 0.3.0 lack them."""
    return _STORED.pack(*outlook) + (b"" if errors is None else _ERRORS.pack(errors))


def unpacked(stored: bytes, *, by_errors: bool = False) -> Outlook:
    """With `by_errors`, the expected errors take the place of the doubt, if they were stored."""
    outlook = _STORED.unpack_from(stored)
    return (*outlook[:-1], *_ERRORS.unpack(stored[-_ERRORS.size :])) if by_errors else outlook


def expected_errors(prediction: Prediction) -> float:
    """How many aspects a check of the post would put right."""
    return sum(1 - chance_right(each) for each in prediction.aspects) + prediction.missed


def chance_right(aspect: PredictedAspect) -> float:
    """That both its span and its label are right."""
    return aspect.confidence * max(aspect.probabilities.values(), default=1)


def doubt_of(prediction: Prediction) -> float:
    """1 - δ, where a doubtful span shrinks δ, plus the chance of a missed aspect: per aspect.

    A sum would favour posts with many aspects, and models that learn from those score lower.
    """
    sureness = (x.delta * x.confidence if x.probabilities else x.delta for x in prediction.aspects)
    total = sum(1 - each for each in sureness) + prediction.missed
    return total / max(len(prediction.aspects), 1)


def _chances(prediction: Prediction) -> list[float]:
    """Aspects are taken to be independent."""
    # A span with doubtful edges is usually still an aspect.
    aspects = [(x.confidence**0.5, x.probabilities) for x in prediction.aspects]
    if not all(distribution for _, distribution in aspects):  # MATE
        none = 1 - prediction.missed
        for is_real, _ in aspects:
            none *= 1 - is_real
        return [none, *[0.0] * (_SETS - 1), 1 - none]
    # An aspect that was overlooked is as often neutral as it is like the others.
    others = [each for _, each in aspects] or [dict.fromkeys(SCHEME.labels, 1 / len(SCHEME.labels))]
    overlooked = {
        x: (fmean(y[x] for y in others) + (x is Sentiment.NEU)) / 2 for x in SCHEME.labels
    }
    chances = [1.0, *[0.0] * (_SETS - 1)]
    for is_real, distribution in [*aspects, (prediction.missed, overlooked)]:
        before, chances = chances, [each * (1 - is_real) for each in chances]
        for held, chance in enumerate(before):
            for sentiment, bit in _BITS.items():
                chances[held | bit] += chance * is_real * distribution[sentiment]
    return [*chances, 0.0]
