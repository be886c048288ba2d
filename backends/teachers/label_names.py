"""What the English name of a label says about sentiment, as "very positive" and "mixed" do."""

import re
from collections.abc import Sequence

import numpy as np
from scipy.special import logsumexp

from labeler.backends.inputs import Features
from labeler.core.scheme import Label, Sentiment, plain_name, sentiment_spelt_by

_DENIALS = {"not", "non", "neither"}
_WORDS_FOR_MIXED = {"mixed", "conflict", "conflicting", "ambivalent", "both"}


def sentiment_named_in(label: Label) -> Sentiment | None:
    """For "very positive", but not for "not negative" or "positive and negative"."""
    named = {*filter(None, map(sentiment_spelt_by, _words(label)))}
    return named.pop() if len(named) == 1 else None


def _words(label: Label) -> set[str]:
    """None of a name that denies something."""
    words = {*re.findall(r"\w+", plain_name(label))}
    return set() if words & _DENIALS else words


def with_mixed_feelings(logits: Features, labels: Sequence[Label]) -> Features:
    """Give a label such as "mixed" the chance that two answers would take opposite sides.

    T5 hardly ever says that word. It shares its belief between positive and negative instead.
    `logits` are (cases, labels).
    """
    named = [*map(sentiment_named_in, labels)]
    sides = [np.array([x is side for x in named]) for side in (Sentiment.POS, Sentiment.NEG)]
    mixed = [n for n, x in enumerate(labels) if _words(x) & _WORDS_FOR_MIXED and not named[n]]
    if not mixed or not all(side.any() for side in sides):
        return logits
    positive, negative = (logsumexp(logits[:, side], 1) for side in sides)
    either, shifted = np.logaddexp(positive, negative), logits.copy()
    for side, total in zip(sides, (positive, negative), strict=True):
        shifted[:, side] += (total - either)[:, None]
    opposed = np.log(2) + positive + negative - either
    shifted[:, mixed[0]] = np.logaddexp(logits[:, mixed[0]], opposed)
    return shifted
