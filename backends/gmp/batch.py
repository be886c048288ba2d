"""Windows as tensors. Every mask in GMP is True where there is something real."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from transformers import BartConfig

from labeler.backends.gmp.windows import Triple, Window
from labeler.posts import Sentiment


class Marker(IntEnum):
    """GMP's own tokens. Their ids follow BART's vocabulary, so no text can spell one.

    Each starts as the mean embedding of its name. The order is part of the saved format.
    """

    IMAGE = 0
    SLOT = 1
    IMAGE_END = 2
    IS = 3
    CAPTION = 4
    CAPTION_END = 5
    PROMPT = 6
    THERE = 7
    ARE = 8
    ASPECT = 9
    OF = 10
    FEELING = 11
    SENTIMENT = 12
    AND = 13
    PROMPT_END = 14
    STOP = 15
    POSITIVE = 16
    NEUTRAL = 17
    NEGATIVE = 18


# The pointer chooses among these symbols: stop, the three sentiments, then the window's words.
STOP = 0
SENTIMENTS = (Sentiment.POS, Sentiment.NEU, Sentiment.NEG)
FIRST_SENTIMENT = 1
FIRST_WORD = FIRST_SENTIMENT + len(SENTIMENTS)
SYMBOL_MARKERS = (Marker.STOP, Marker.POSITIVE, Marker.NEUTRAL, Marker.NEGATIVE)
PADDING = -1


@dataclass(frozen=True, slots=True)
class Batch:
    token_ids: Tensor
    """(windows, tokens): `<s> text </s> <image> slots </image> is <caption> … </caption>`."""
    token_mask: Tensor
    word_positions: Tensor
    """(windows, words): where each word's first token is in `token_ids`."""
    word_mask: Tensor
    image_features: Tensor | None
    """(windows with a picture, features)."""


def make_batch(
    windows: Sequence[Window], bart: BartConfig, image_slots: int, device: torch.device
) -> Batch:
    def marked(*markers: Marker) -> list[int]:
        return [bart.vocab_size + marker for marker in markers]

    rows, positions, features = [], [], []
    for window in windows:
        row: list[Any] = [bart.bos_token_id]
        starts = []
        for word in window.words:
            starts.append(len(row))
            row += word.tokens
        row.append(bart.eos_token_id)
        if window.image_features is not None:
            row += marked(Marker.IMAGE, *[Marker.SLOT] * image_slots, Marker.IMAGE_END)
            features.append(window.image_features)
        if window.caption:
            row += [*marked(Marker.IS, Marker.CAPTION), *window.caption]
            row += marked(Marker.CAPTION_END)
        rows.append(row)
        positions.append(starts)
    token_ids, word_positions = _padded(rows, device), _padded(positions, device)
    return Batch(
        token_ids=token_ids.clamp(min=0),
        token_mask=token_ids != PADDING,
        word_positions=word_positions.clamp(min=0),
        word_mask=word_positions != PADDING,
        image_features=torch.from_numpy(np.stack(features)).to(device) if features else None,
    )


def make_targets(answers: Sequence[Sequence[Triple]], device: torch.device) -> Tensor:
    """(windows, steps): `(first word, last word, sentiment)… stop` as symbols, then PADDING."""
    rows = []
    for triples in answers:
        row = []
        for first, last, sentiment in triples:
            row += [FIRST_WORD + first, FIRST_WORD + last]
            row.append(FIRST_SENTIMENT + SENTIMENTS.index(sentiment))
        rows.append([*row, STOP])
    return _padded(rows, device)


def _padded(rows: Sequence[Sequence[int]], device: torch.device) -> Tensor:
    tensors = [torch.tensor(row) for row in rows]
    return pad_sequence(tensors, batch_first=True, padding_value=PADDING).to(device)
