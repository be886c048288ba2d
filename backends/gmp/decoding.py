"""Greedy decoding under the pointer's grammar."""

from typing import NamedTuple, Protocol

import numpy as np

from labeler.backends.batching import PADDING
from labeler.backends.gmp.architecture import Architecture
from labeler.backends.gmp.batch import FIRST_SENTIMENT, FIRST_WORD, STOP, Array
from labeler.core.predictions import Calibration, Distribution
from labeler.core.scheme import SCHEME


class Pointer(Protocol):
    """A network that has read a batch of windows."""

    def next_logits(self, written: Array) -> Array:
        """(windows, symbols), with -inf outside the grammar. `written` grows with each call."""

    def keep(self, rows: Array) -> None:
        """Drop the other windows, which are finished."""


class Decoded(NamedTuple):
    first: int
    last: int
    probabilities: Distribution
    confidence: float


class Output(NamedTuple):
    aspects: list[Decoded]
    missed: float
    """The probability of an aspect before, between or after these."""


def allowed_symbols(written: Array, word_mask: Array, steps_per_aspect: int) -> Array:
    """The grammar, as (windows, len(written) + 1, symbols): True where a symbol may come next.

    An aspect starts after the last one ended, ends no earlier than it starts, then may have a
    sentiment. Stopping is allowed between aspects, and so also before the first.
    """
    symbols = np.arange(FIRST_WORD + word_mask.shape[1])
    phase = np.arange(written.shape[1] + 1)[:, None] % steps_per_aspect
    last_word = np.maximum.accumulate(np.pad(written, ((0, 0), (1, 0))), 1)[..., None]
    is_word = np.pad(word_mask, ((0, 0), (FIRST_WORD, 0)))[:, None]
    allowed: Array = (
        ((phase == 0) & ((symbols == STOP) | (is_word & (symbols > last_word))))
        | ((phase == 1) & is_word & (symbols >= last_word))
        | ((phase == 2) & (symbols > STOP) & (symbols < FIRST_WORD))
    )
    return allowed


def decode(
    pointer: Pointer,
    given: Array,
    design: Architecture,
    calibration: Calibration,
    *,
    finds_spans: bool,
) -> list[Output]:
    """Each window's aspects, in order. It ends because every aspect starts after the last."""
    open_rows: Array = np.arange(len(given))
    written: Array = np.empty((len(given), 0), np.int64)
    given = np.pad(given, ((0, 0), (0, 1), (0, 0)), constant_values=PADDING)
    found: list[list[Decoded]] = [[] for _ in open_rows]
    none_missed = np.ones(len(given))
    while True:
        if finds_spans:
            starts = _softmax(pointer.next_logits(written))
            chosen, confidence = _likeliest_word(starts)
            # Stopping competes with all the words together: doubt about where the next aspect
            # starts is no reason to think that there is none.
            goes_on = starts[:, STOP] < 0.5
            # The word just before the chosen one is a doubt about its edge, not another aspect.
            symbols = np.arange(starts.shape[1])
            is_passed = (symbols != STOP) & ((symbols < chosen - 1) | ~goes_on[:, None])
            none_missed[open_rows] *= 1 - (starts * is_passed).sum(1)
        else:
            chosen = given[open_rows, written.shape[1] // design.steps_per_aspect]
            goes_on = chosen[:, 0] != PADDING
            confidence = goes_on.astype(float)
        if not goes_on.any():
            return [*map(Output, found, (1 - none_missed).clip(0, 1).tolist())]
        written = np.hstack([written, chosen])
        if not goes_on.all():
            rows = np.flatnonzero(goes_on)
            open_rows, written, confidence = open_rows[rows], written[rows], confidence[rows]
            pointer.keep(rows)
        if finds_spans:
            last, chance = _likeliest_word(_softmax(pointer.next_logits(written)))
            written, confidence = np.hstack([written, last]), confidence * chance
        spans = (written[:, -2:] - FIRST_WORD).tolist()
        verdicts: list[Distribution] = [{} for _ in spans]
        if design.task.judges_sentiment:
            logits = pointer.next_logits(written)[:, FIRST_SENTIMENT:FIRST_WORD]
            chances = _softmax(logits).tolist()
            verdicts = [calibration.of(dict(zip(SCHEME.labels, x, strict=True))) for x in chances]
            written = np.hstack([written, FIRST_SENTIMENT + logits.argmax(-1, keepdims=True)])
        each_row = zip(open_rows.tolist(), spans, verdicts, confidence.tolist(), strict=True)
        for row, (first_word, last_word), verdict, sure in each_row:
            found[row].append(Decoded(first_word, last_word, verdict, sure))


def _softmax(logits: Array) -> Array:
    weights: Array = np.exp(logits - logits.max(-1, keepdims=True), dtype=np.float64)
    weights /= weights.sum(-1, keepdims=True)
    return weights


def _likeliest_word(chances: Array) -> tuple[Array, Array]:
    words = chances[:, FIRST_WORD:]
    return FIRST_WORD + words.argmax(-1, keepdims=True), words.max(-1)
