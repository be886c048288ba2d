"""The frozen image encoder."""

from collections.abc import Sequence

import torch
from PIL.Image import Image
from transformers import AutoImageProcessor, AutoModel

from labeler.backends.inputs import Features
from labeler.backends.runtime import loading, mixed_precision, pick_device


class ImageEncoder:
    def __init__(self, name: str, device: str) -> None:
        self._device = pick_device(device)
        with loading(name, "Check the setting model.image_encoder and the connection."):
            self._processor = AutoImageProcessor.from_pretrained(name)
            model = AutoModel.from_pretrained(name, use_safetensors=True)
        # SigLIP and CLIP come with a text tower.
        self._model = getattr(model, "vision_model", model).to(self._device)

    @torch.inference_mode()
    def encode(self, pictures: Sequence[Image]) -> Features:
        """Pooled features, one row per picture."""
        pixels = self._processor(images=list(pictures), return_tensors="pt")["pixel_values"]
        with mixed_precision(self._device):
            pooled = self._model(pixel_values=pixels.to(self._device)).pooler_output
        features: Features = pooled.flatten(1).float().cpu().numpy()
        return features
