"""Captions from a vision-language model."""

from collections.abc import Sequence
from typing import Any

import torch
from PIL.Image import Image
from transformers import AutoModelForImageTextToText, AutoProcessor

from labeler.backends.runtime import compute_dtype, loading, pick_device

_REQUEST = "Say in one short sentence what this picture shows."
_NEW_TOKENS = 24


class Captioner:
    def __init__(self, name: str, device: str) -> None:
        self._device = pick_device(device)
        with loading(name, "Check the setting model.captioner and the connection."):
            # Cutting a picture into tiles costs ten times as much, for detail that no caption has.
            self._processor = AutoProcessor.from_pretrained(
                name, do_image_splitting=False, padding_side="left"
            )
            model: Any = AutoModelForImageTextToText.from_pretrained(
                name, use_safetensors=True, dtype=compute_dtype(self._device)
            )
            content = [{"type": "image"}, {"type": "text", "text": _REQUEST}]
            self._prompt = self._processor.apply_chat_template(
                [{"role": "user", "content": content}], add_generation_prompt=True
            )
        self._model = model.to(self._device)

    @torch.inference_mode()
    def caption(self, pictures: Sequence[Image]) -> list[str]:
        batch = self._processor(
            text=[self._prompt] * len(pictures),
            images=[[each] for each in pictures],
            padding=True,
            return_tensors="pt",
        ).to(self._device, self._model.dtype)
        written = self._model.generate(**batch, max_new_tokens=_NEW_TOKENS, do_sample=False)
        texts = self._processor.batch_decode(
            written[:, batch["input_ids"].shape[1] :], skip_special_tokens=True
        )
        # PostgreSQL cannot store a NUL, and a byte-level tokeniser can write one.
        return [" ".join(text.replace("\0", " ").split()) for text in texts]
