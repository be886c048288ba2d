"""The frozen image encoder."""

from collections.abc import Sequence

import torch
from transformers import AutoImageProcessor, AutoModel

from labeler.backends.inputs import Features
from labeler.backends.runtime import loading, mixed_precision, pick_device, pretrained
from labeler.pictures.decode import open_picture

_REMEDY = "Check the setting model.image_encoder and the connection."


class ImageEncoder:
    def __init__(self, name: str, device: str, remedy: str = _REMEDY) -> None:
        self._device = pick_device(device)
        with loading(name, remedy) as source:
            self._processor = AutoImageProcessor.from_pretrained(source, trust_remote_code=False)
            model = pretrained(AutoModel, source)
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
            output = self._model(pixel_values=pixels.to(self._device))
        # A ViT that was trained to classify has no pooler, and its first token stands for it all.
        pooled = output.get("pooler_output", output.last_hidden_state[:, 0])
        rows = iter(pooled.flatten(1).float().cpu().numpy())
        return [next(rows) if each else None for each in opened]
