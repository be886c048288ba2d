"""Greedy decoding under the pointer's grammar."""

from typing import Any, NamedTuple, Protocol

import numpy as np

from labeler.backends.batching import PADDING
from labeler.backends.gmp.architecture import Architecture
from labeler.backends.gmp.batch import FIRST_LABEL, STOP, Array
from labeler.backends.gmp.verdicts import Verdict, softmax, verdicts_of
from labeler.core.predictions import Calibration

_CERTAIN = 20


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


def under_grammar(logits: Any, allowed: Any, design: Architecture, library: Any) -> Any:
    """-inf for what is not allowed. The arrays are those of `library`, numpy or torch."""
    logits = library.where(allowed, logits, -np.inf)
    return (
        _in_turn(logits, allowed, design.first_word, library) if design.ordered_pointer else logits
    )


def _in_turn(logits: Any, allowed: Any, first_word: int, library: Any) -> Any:
    """Logits whose softmax takes the words in turn: each has the sigmoid of its own logit, times
    the chance that no earlier one was taken. What is left is the chance of stopping.

    An aspect starts at the first word that belongs to one, and ends before the first that does not.
    So the network need only learn which words belong, which it can in a few hundred steps.
    """
    words, may_stop = logits[..., first_word:], allowed[..., :FIRST_LABEL]
    none = library.full_like(words[..., :1], -np.inf)
    ends = (-library.concatenate([words[..., 1:], none], -1)).clip(max=_CERTAIN)
    words = library.where(allowed[..., first_word:] & ~may_stop, ends, words)
    passed = library.logaddexp(library.zeros_like(words), words).cumsum(-1)
    stop = library.where(may_stop, -passed[..., -1:], none)
    return library.concatenate([stop, logits[..., FIRST_LABEL:first_word], words - passed], -1)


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
