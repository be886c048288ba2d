"""Greedy decoding under the pointer's grammar."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional
from transformers import DynamicCache, EncoderDecoderCache

from labeler.backends.batching import PADDING
from labeler.backends.gmp.batch import FIRST_SENTIMENT, FIRST_WORD, STOP, Batch
from labeler.backends.gmp.network import GmpNetwork
from labeler.core.predictions import Calibration, Distribution
from labeler.core.scheme import SCHEME


class Decoded(NamedTuple):
    first: int
    last: int
    probabilities: Distribution
    confidence: float


class Output(NamedTuple):
    aspects: list[Decoded]
    missed: float
    """The probability of an aspect before, between or after these."""


def decode(
    network: GmpNetwork, batch: Batch, calibration: Calibration, *, finds_spans: bool
) -> list[Output]:
    """Each window's aspects, in order. It ends because every aspect starts after the last."""
    design = network.architecture
    memory, _ = network.encode(batch)
    cache = EncoderDecoderCache(DynamicCache(), DynamicCache())
    open_rows = torch.arange(len(memory.mask), device=memory.mask.device)
    written = open_rows.new_empty(len(open_rows), 0)
    given = functional.pad(batch.given, (0, 0, 0, 1), value=PADDING)
    found: list[list[Decoded]] = [[] for _ in open_rows]
    none_missed = torch.ones(len(open_rows), device=open_rows.device)

    def next_logits() -> Tensor:
        return network.next_logits(memory, written, cache)[:, -1]

    def likeliest_word(chances: Tensor) -> tuple[Tensor, Tensor]:
        chance, word = chances[:, FIRST_WORD:].max(-1, keepdim=True)
        return FIRST_WORD + word, chance[:, 0]

    while True:
        if finds_spans:
            starts = next_logits().softmax(-1)
            chosen, confidence = likeliest_word(starts)
            # Stopping competes with all the words together: doubt about where the next aspect
            # starts is no reason to think that there is none.
            goes_on = starts[:, STOP] < 0.5
            # The word just before the chosen one is a doubt about its edge, not another aspect.
            symbols = torch.arange(starts.shape[1], device=starts.device)
            is_passed = (symbols != STOP) & ((symbols < chosen - 1) | ~goes_on[:, None])
            none_missed[open_rows] *= 1 - (starts * is_passed).sum(1)
        else:
            chosen = given[open_rows, written.shape[1] // design.steps_per_aspect]
            goes_on = chosen[:, 0] != PADDING
            confidence = goes_on.float()
        if not goes_on.any():
            return [*map(Output, found, (1 - none_missed).clamp(0, 1).tolist())]
        written = torch.cat([written, chosen], 1)
        if not goes_on.all():
            rows = goes_on.nonzero()[:, 0]
            open_rows, written, confidence = open_rows[rows], written[rows], confidence[rows]
            memory = memory.select(rows)
            cache.batch_select_indices(rows)
        if finds_spans:
            last, chance = likeliest_word(next_logits().softmax(-1))
            written, confidence = torch.cat([written, last], 1), confidence * chance
        spans = (written[:, -2:] - FIRST_WORD).tolist()
        verdicts: list[Distribution] = [{} for _ in spans]
        if design.task.judges_sentiment:
            logits = next_logits()[:, FIRST_SENTIMENT:FIRST_WORD]
            chances = logits.double().softmax(-1).tolist()
            verdicts = [calibration.of(dict(zip(SCHEME.labels, x, strict=True))) for x in chances]
            written = torch.cat([written, FIRST_SENTIMENT + logits.argmax(-1, keepdim=True)], 1)
        each_row = zip(open_rows.tolist(), spans, verdicts, confidence.tolist(), strict=True)
        for row, (first_word, last_word), verdict, sure in each_row:
            found[row].append(Decoded(first_word, last_word, verdict, sure))
