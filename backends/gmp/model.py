"""GMP in torch: the model that is trained and saved."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Self

import numpy as np
import torch
from safetensors.numpy import save_file
from safetensors.torch import load_file
from torch import Tensor
from transformers import (
    AutoTokenizer,
    BartConfig,
    BartModel,
    DynamicCache,
    EncoderDecoderCache,
    PreTrainedTokenizerBase,
)

from labeler.backends.gmp.architecture import WEIGHTS_FILE, Architecture
from labeler.backends.gmp.batch import Array, Batch, Marker
from labeler.backends.gmp.decoding import Pointer
from labeler.backends.gmp.fast import REMEDY, FastGmp
from labeler.backends.gmp.network import GmpNetwork
from labeler.backends.gmp.predictor import GmpPredictor
from labeler.backends.inputs import ModelInput
from labeler.backends.runtime import loading, mixed_precision, pick_device, pretrained
from labeler.backends.words import Window, token_ids
from labeler.core.errors import LabelerError
from labeler.core.predictions import Calibration
from labeler.settings import ModelSettings


class Gmp(GmpPredictor):
    tokenizer: PreTrainedTokenizerBase

    def __init__(self, network: GmpNetwork, tokenizer: PreTrainedTokenizerBase) -> None:
        super().__init__(network.architecture, network.bart.config, tokenizer)
        self.network = network

    @classmethod
    def from_backbone(cls, architecture: Architecture, settings: ModelSettings) -> Self:
        """An untrained GMP on pretrained BART. Its new layers draw on torch's random state."""
        remedy = "Check the setting model.backbone and the connection."
        with loading(settings.backbone, remedy) as source:
            if BartConfig.get_config_dict(source)[0].get("model_type") != "bart":
                raise ValueError("it is not a BART model")
            tokenizer = AutoTokenizer.from_pretrained(source, trust_remote_code=False)
            config = BartConfig.from_pretrained(source)
            if 0 < settings.decoder_layers < (config.decoder_layers or 0):
                config.decoder_layers = settings.decoder_layers
            bart = pretrained(BartModel, source, config=config, dtype=torch.float32)
        network = GmpNetwork(bart, architecture)
        names = token_ids([marker.name.lower().replace("_", " ") for marker in Marker], tokenizer)
        with torch.no_grad():
            means = [bart.shared(torch.tensor(pieces)).mean(0) for pieces in names]
            network.markers.weight.copy_(torch.stack(means))
        return cls(network.to(pick_device(settings.device)), tokenizer)

    @classmethod
    def load(cls, folder: Path, device: str) -> Self:
        """The folder holds everything but the image encoder."""
        target = pick_device(device)
        with loading(str(folder.absolute()), REMEDY):
            # int8 has to be checked again for the weights that training will make.
            architecture = Architecture.read(folder).model_copy(update={"int8": False})
            tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
            weights = load_file(folder / WEIGHTS_FILE)
            with torch.device("meta"):
                network = GmpNetwork(BartModel(BartConfig.from_pretrained(folder)), architecture)
        weights = {name: weight.to(target, torch.float32) for name, weight in weights.items()}
        try:
            for stack in ("encoder", "decoder"):
                weights[f"bart.{stack}.embed_tokens.weight"] = weights["bart.shared.weight"]
            network.load_state_dict(weights, assign=True)
        except (KeyError, RuntimeError):
            raise LabelerError(f"The files in {folder} do not belong together. {REMEDY}") from None
        return cls(network, tokenizer)

    def save(self, folder: Path) -> None:
        self.config.save_pretrained(folder)
        self.tokenizer.save_pretrained(folder)
        self.architecture.calibrated(self.calibration).write(folder)
        save_file(self._saved_weights(), folder / WEIGHTS_FILE)
        # safetensors lets only the owner read its file, whatever the umask.
        shutil.copymode(folder / "config.json", folder / WEIGHTS_FILE)

    def as_served(self, *, int8: bool) -> FastGmp:
        """The model that saving and loading would give, but uncalibrated."""
        design = self.architecture.model_copy(update={"int8": int8})
        served = FastGmp(design, self.config, self.tokenizer, self._saved_weights())
        served.calibration = Calibration()
        return served

    def _saved_weights(self) -> dict[str, Array]:
        """float16, which halves the size, and BART's shared embedding once."""
        return {
            name: weight.to("cpu", torch.float16).numpy()
            for name, weight in self.network.state_dict().items()
            if "embed_tokens" not in name
        }

    def centre_pictures(self, items: Sequence[ModelInput]) -> None:
        """Measure the picture's vote from the mean picture of `items`."""
        pictures = [item.image_features for item in items if item.image_features is not None]
        self.network.picture_vote.mean.copy_(torch.from_numpy(np.mean(pictures, 0)))

    @property
    def device(self) -> torch.device:
        return self.network.markers.weight.device

    def batch(self, windows: Sequence[Window]) -> Batch[Tensor]:
        return self._on_device(self.arrays(windows))

    def read(self, batch: Batch[Array]) -> Pointer:
        return _Pointer(self.network.eval(), self._on_device(batch))

    def _on_device(self, batch: Batch[Array]) -> Batch[Tensor]:
        return Batch._make(x if x is None else torch.tensor(x, device=self.device) for x in batch)


class _Pointer:
    @torch.inference_mode()
    def __init__(self, network: GmpNetwork, batch: Batch[Tensor]) -> None:
        self._network, self._device = network, batch.token_ids.device
        self._cache = EncoderDecoderCache(DynamicCache(), DynamicCache())
        with mixed_precision(self._device):
            self._memory, _ = network.encode(batch)

    @torch.inference_mode()
    def next_logits(self, written: Array) -> Array:
        symbols = torch.from_numpy(written).to(self._device)
        with mixed_precision(self._device):
            logits = self._network.next_logits(self._memory, symbols, self._cache)
        return logits[:, -1].cpu().numpy()

    @torch.inference_mode()
    def keep(self, rows: Array) -> None:
        kept = torch.from_numpy(rows).to(self._device)
        self._memory = self._memory.select(kept)
        self._cache.batch_select_indices(kept)
