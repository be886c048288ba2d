"""Greedy decoding under the pointer's grammar."""

from typing import NamedTuple

import torch
from transformers import DynamicCache, EncoderDecoderCache

from labeler.backends.gmp.batch import FIRST_SENTIMENT, FIRST_WORD, SENTIMENTS, STOP, Batch
from labeler.backends.gmp.network import GmpNetwork
from labeler.posts import Sentiment


class Decoded(NamedTuple):
    first: int
    last: int
    probabilities: dict[Sentiment, float]


def decode(network: GmpNetwork, batch: Batch) -> list[list[Decoded]]:
    """Each window's aspects, in order. It ends because every aspect starts after the last."""
    memory = network.encode(batch)
    cache = EncoderDecoderCache(DynamicCache(), DynamicCache())
    open_rows = torch.arange(len(memory.mask), device=memory.mask.device)
    written = open_rows.new_empty(len(open_rows), 0)
    found: list[list[Decoded]] = [[] for _ in open_rows]

    def next_probabilities() -> torch.Tensor:
        return network.next_logits(memory, written, cache)[:, -1].softmax(-1)

    def likeliest_word(probabilities: torch.Tensor) -> torch.Tensor:
        return FIRST_WORD + probabilities[:, FIRST_WORD:].argmax(-1, keepdim=True)

    while True:
        starts = next_probabilities()
        # Stopping competes with all the words together: doubt about where the next aspect
        # starts is no reason to think that there is none.
        going_on = (starts[:, STOP] < 0.5).nonzero()[:, 0]
        if not len(going_on):
            return found
        written = torch.cat([written, likeliest_word(starts)], 1)
        if len(going_on) < len(open_rows):
            open_rows, written = open_rows[going_on], written[going_on]
            memory = memory.select(going_on)
            cache.batch_select_indices(going_on)
        written = torch.cat([written, likeliest_word(next_probabilities())], 1)
        sentiments = next_probabilities()[:, FIRST_SENTIMENT:FIRST_WORD]
        spans = (written[:, -2:] - FIRST_WORD).tolist()
        for row, span, values in zip(open_rows.tolist(), spans, sentiments.tolist(), strict=True):
            found[row].append(Decoded(span[0], span[1], dict(zip(SENTIMENTS, values, strict=True))))
        written = torch.cat([written, FIRST_SENTIMENT + sentiments.argmax(-1, keepdim=True)], 1)
