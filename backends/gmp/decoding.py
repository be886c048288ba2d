"""Greedy decoding under the pointer's grammar."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np

from labeler.backends.batching import PADDING
from labeler.backends.gmp.architecture import Architecture
from labeler.backends.gmp.batch import FIRST_LABEL, STOP, Array
from labeler.backends.gmp.verdicts import Verdict, softmax, verdicts_of
from labeler.core.predictions import Calibration


class Pointer(Protocol):
    """A network that has read a batch of windows."""

    def next_logits(self, written: Array) -> Array:
        """(windows, symbols), with -inf outside the grammar. `written` grows with each call."""

    def category_logits(self) -> Array:
        """(windows, categories, 1 + labels), at the step of the last `next_logits`."""

    def keep(self, rows: Array) -> None:
        """Drop the other windows, which are finished."""


class Decoded(NamedTuple):
    first: int
    last: int
    verdict: Verdict
    confidence: float


class Output(NamedTuple):
    aspects: list[Decoded]
    missed: float
    """The probability of an aspect before, between or after these."""
    implicit: Verdict | None
    """On the aspects that no words name."""


def allowed_symbols(written: Array, word_mask: Array, design: Architecture) -> Array:
    """The grammar, as (windows, len(written) + 1, symbols): True where a symbol may come next.

    An aspect starts after the last one ended, ends no earlier than it starts, then may have a
    label. Stopping is allowed between aspects, and so also before the first. The implicit aspects
    are judged after it.
    """
    symbols = np.arange(design.first_word + word_mask.shape[1])
    before = np.full((len(written), written.shape[1] + 1, 1), PADDING)
    before[:, 1:, 0] = written
    phase = np.where(
        before == STOP, 2, np.arange(before.shape[1])[:, None] % design.steps_per_aspect
    )
    last_word = np.maximum.accumulate(before, 1)
    is_word = np.hstack([np.zeros((len(written), design.first_word), bool), word_mask])[:, None]
    allowed: Array = (
        ((phase == 0) & ((symbols == STOP) | (is_word & (symbols > last_word))))
        | ((phase == 1) & is_word & (symbols >= last_word))
        | ((phase == 2) & (symbols > STOP) & (symbols < design.first_word))
    )
    return allowed


def in_turn(logits: Any, first_word: int, softplus: Callable[[Any], Any]) -> None:
    """Change logits, of numpy or torch, in which stopping has 0 or -inf, so that their softmax
    gives each word its own sigmoid times the chance that no earlier word was chosen.

    The network then need not learn which of several aspects comes next, which a new decoder cannot
    do in a few hundred steps.
    """
    passed = softplus(logits[..., first_word:] + 0).cumsum(-1)  # a copy, as torch keeps the input
    logits[..., first_word:] += passed[..., -1:] - passed


def decode(
    pointer: Pointer,
    given: Array,
    design: Architecture,
    calibration: Calibration,
    *,
    finds_spans: bool,
) -> list[Output]:
    """Each window's aspects, in order. It ends because every aspect starts after the last."""
    task, first_word = design.task, design.first_word
    open_rows: Array = np.arange(len(given))
    written: Array = np.empty((len(given), 0), np.int64)
    given = np.hstack([given, np.full((len(given), 1, 2), PADDING)])
    found: list[list[Decoded]] = [[] for _ in open_rows]
    implicit: dict[int, Verdict] = {}
    none_missed = np.ones(len(given))

    def verdicts_from(logits: Array) -> list[Verdict]:
        labels = logits[:, FIRST_LABEL : FIRST_LABEL + len(task.labels)]
        categories = pointer.category_logits() if task.categories else None
        return verdicts_of(labels, categories, calibration)

    while True:
        if finds_spans:
            starts = softmax(pointer.next_logits(written))
            chosen, confidence = _likeliest_word(starts, first_word)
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
        written, ends = np.hstack([written, np.where(goes_on[:, None], chosen, STOP)]), None
        if finds_spans and task.has_implicit:  # one step serves those that stop and the others
            logits = pointer.next_logits(written)
            judged = verdicts_from(np.where(goes_on[:, None], 0, logits))
            implicit |= {int(open_rows[x]): judged[x] for x in np.flatnonzero(~goes_on)}
            ends = logits[goes_on]
        if not goes_on.any():
            missed = (1 - none_missed).clip(0, 1).tolist()
            return [*map(Output, found, missed, map(implicit.get, range(len(found))), strict=True)]
        if not goes_on.all():
            rows = np.flatnonzero(goes_on)
            open_rows, written, confidence = open_rows[rows], written[rows], confidence[rows]
            pointer.keep(rows)
        if finds_spans:
            ends = pointer.next_logits(written) if ends is None else ends
            last, chance = _likeliest_word(softmax(ends), first_word)
            written, confidence = np.hstack([written, last]), confidence * chance
        spans = (written[:, -2:] - first_word).tolist()
        logits = np.empty((len(spans), 0))
        if design.steps_per_aspect == 3:
            logits = pointer.next_logits(written)
            label = logits.argmax(-1) if task.labels else np.full(len(spans), FIRST_LABEL)
            written = np.column_stack([written, label])
        each_row = zip(open_rows, spans, verdicts_from(logits), confidence.tolist(), strict=True)
        for row, (start, end), verdict, sure in each_row:
            found[row].append(Decoded(start, end, verdict, sure))


def _likeliest_word(chances: Array, first_word: int) -> tuple[Array, Array]:
    words = chances[:, first_word:]
    return first_word + words.argmax(-1, keepdims=True), words.max(-1)
