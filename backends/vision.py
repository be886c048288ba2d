"""The frozen image encoder."""

from collections.abc import Sequence

import torch
from transformers import AutoImageProcessor, AutoModel

from labeler.backends.inputs import Features
from labeler.backends.runtime import loading, mixed_precision, pick_device
from labeler.pictures.decode import open_picture


class ImageEncoder:
    def __init__(self, name: str, device: str) -> None:
        self._device = pick_device(device)
        with loading(name, "Check the setting model.image_encoder and the connection."):
            self._processor = AutoImageProcessor.from_pretrained(name, trust_remote_code=False)
            model = AutoModel.from_pretrained(name, trust_remote_code=False, use_safetensors=True)
        # SigLIP and CLIP come with a text tower.
        self._model = getattr(model, "vision_model", model).to(self._device)

    @torch.inference_mode()
    def encode(self, paths: Sequence[str]) -> list[Features | None]:
        """Each picture's pooled features, or None for a file that is no picture."""
        opened = [open_picture(path) for path in paths]
        if not (pictures := [each for each in opened if each]):
            return [None] * len(paths)
        pixels = self._processor(images=pictures, return_tensors="pt")["pixel_values"]
        with mixed_precision(self._device):
            pooled = self._model(pixel_values=pixels.to(self._device)).pooler_output
        rows = iter(pooled.flatten(1).float().cpu().numpy())
        return [next(rows) if each else None for each in opened]
