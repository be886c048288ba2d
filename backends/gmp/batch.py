"""Windows as arrays. Every mask in GMP is True where there is something real."""

from collections.abc import Sequence
from enum import IntEnum
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from labeler.backends.batching import PADDING, padded_array
from labeler.backends.words import Window

if TYPE_CHECKING:
    from labeler.backends.gmp.architecture import Architecture


class Marker(IntEnum):
    """GMP's own tokens. Their ids follow the vocabulary, so no text can spell one.

    Each starts as the mean embedding of its name. The order is part of the saved format.
    The labels' embeddings follow STOP's.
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


# The pointer chooses among these symbols: stop, the labels, then the window's words.
STOP = 0
FIRST_LABEL = 1

Array = NDArray[Any]


class Batch[T](NamedTuple):
    """Of numpy's arrays, or for training of torch's tensors."""

    token_ids: T
    """(windows, tokens): `<s> text </s> <image> slots </image> is <caption> … </caption>`.

    A context follows, closed by `</s>`. It has no word positions, so it cannot be pointed at.
    """
    token_mask: T
    word_positions: T
    """(windows, words): where each word's first token is in `token_ids`."""
    word_mask: T
    image_features: T | None
    """(windows with a picture, features)."""
    given: T
    """(windows, aspects, 2): the given first and last words as symbols, then PADDING."""


def make_batch(windows: Sequence[Window], bart: Any, design: Architecture) -> Batch[Array]:
    """`bart` is the backbone's configuration."""
    image_slots, first_word = design.image_slots, design.first_word

    def marked(*markers: Marker) -> list[int]:
        return [bart.vocab_size + marker for marker in markers]

    rows, positions, features = [], [], []
    for window in windows:
        row, starts = window.row(bart.bos_token_id, bart.eos_token_id)
        if window.image_features is not None:
            row += marked(Marker.IMAGE, *[Marker.SLOT] * image_slots, Marker.IMAGE_END)
            features.append(window.image_features)
        if window.caption:
            row += [*marked(Marker.IS, Marker.CAPTION), *window.caption]
            row += marked(Marker.CAPTION_END)
        if window.context:
            row += [*window.context, bart.eos_token_id]
        rows.append(row)
        positions.append(starts)
    token_ids, word_positions = padded_array(rows), padded_array(positions)
    given = ([first_word + x[edge] for x in each.given for edge in (0, -1)] for each in windows)
    return Batch(
        token_ids=token_ids.clip(min=0),
        token_mask=token_ids != PADDING,
        word_positions=word_positions.clip(min=0),
        word_mask=word_positions != PADDING,
        image_features=np.stack(features) if features else None,
        given=padded_array(given).reshape(len(rows), max(len(x.given) for x in windows), 2),
    )
