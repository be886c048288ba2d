"""A sentence encoder, in whose space a text lies near the names of the things that it is about."""

from collections.abc import Sequence

import numpy as np
import torch
from transformers import AutoModel, AutoTokenizer

from labeler.backends.batching import PADDING, padded
from labeler.backends.inputs import Features
from labeler.backends.runtime import attention_kind, compute_dtype, loading, pick_device, pretrained
from labeler.backends.words import Window, rows_by_word


class SentenceEncoder:
    def __init__(self, name: str, device: str) -> None:
        self._device = pick_device(device)
        with loading(name, "Check the setting teachers.categories and the connection.") as source:
            self._tokenizer = AutoTokenizer.from_pretrained(source, trust_remote_code=False)
            self._model = pretrained(
                AutoModel,
                source,
                dtype=compute_dtype(self._device),
                attn_implementation=attention_kind(self._device),
            ).to(self._device)

    def states(self, texts: Sequence[str]) -> list[Features]:
        """For each text, (words, width): the sum of each word's tokens in the top layer.

        Such encoders are trained so that the sum over a text points the way of its meaning.
        """
        return rows_by_word(texts, self._tokenizer, self._read, self._model.config.hidden_size)

    @torch.inference_mode()
    def _read(self, windows: list[Window]) -> list[Features]:
        special = self._tokenizer.cls_token_id, self._tokenizer.sep_token_id
        rows, starts = zip(*(window.row(*special) for window in windows), strict=True)
        ids = padded(rows, self._device)
        top = self._model(ids.clamp(min=0), ids != PADDING).last_hidden_state.float().cpu().numpy()
        return [
            np.add.reduceat(states[: len(row) - 1], places)
            for states, row, places in zip(top, rows, starts, strict=True)
        ]
