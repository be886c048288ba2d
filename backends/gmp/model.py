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
    DynamicCache,
    EncoderDecoderCache,
    PreTrainedTokenizerBase,
)
from transformers.initialization import no_init_weights

from labeler.backends.gmp.architecture import WEIGHTS_FILE, Architecture
from labeler.backends.gmp.backbone import empty_backbone, pretrained_backbone
from labeler.backends.gmp.batch import Array, Batch
from labeler.backends.gmp.bert_as_bart import has_graph
from labeler.backends.gmp.decoding import Pointer
from labeler.backends.gmp.fast import REMEDY, FastGmp
from labeler.backends.gmp.names import carry_over, start_from_names
from labeler.backends.gmp.network import GmpNetwork
from labeler.backends.gmp.predictor import GmpPredictor
from labeler.backends.inputs import ModelInput
from labeler.backends.runtime import loading, mixed_precision, pick_device
from labeler.backends.words import Window
from labeler.core.errors import LabelerError
from labeler.core.predictions import Calibration
from labeler.core.scheme import Scheme
from labeler.settings import ModelSettings


class Gmp(GmpPredictor):
    tokenizer: PreTrainedTokenizerBase

    def __init__(self, network: GmpNetwork, tokenizer: PreTrainedTokenizerBase) -> None:
        super().__init__(network.architecture, network.bart.config, tokenizer)
        self.network = network

    @classmethod
    def from_backbone(cls, architecture: Architecture, settings: ModelSettings) -> Self:
        """An untrained GMP on a pretrained model. Its new layers draw on torch's random state."""
        backbone, tokenizer = pretrained_backbone(settings)
        network = GmpNetwork(backbone, architecture)
        start_from_names(network, tokenizer)
        return cls(network.to(pick_device(settings.device)), tokenizer)

    @classmethod
    def load(cls, folder: Path, device: str, remedy: str = REMEDY) -> Self:
        """The folder holds everything but the image encoder."""
        target = pick_device(device)
        with loading(str(folder.absolute()), remedy):
            # int8 has to be checked again for the weights that training will make.
            architecture = Architecture.read(folder).model_copy(update={"int8": False})
            tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
            weights = load_file(folder / WEIGHTS_FILE)
            with no_init_weights():
                network = GmpNetwork(
                    empty_backbone(BartConfig.from_pretrained(folder)), architecture
                )
        weights = {name: weight.to(target, torch.float32) for name, weight in weights.items()}
        try:
            aliases = [name for name in network.state_dict() if "embed_tokens" in name]
            weights |= dict.fromkeys(aliases, weights["bart.shared.weight"])
            network.load_state_dict(weights, assign=True)
        except KeyError, RuntimeError:
            raise LabelerError(f"The files in {folder} do not belong together. {remedy}") from None
        return cls(network.to(target), tokenizer)

    def for_training(self, scheme: Scheme) -> Self:
        """With the labels and categories of `scheme`. New ones start from their names.

        What was chosen on dev is undone, since it suited only the weights as they were.
        """
        design = self.architecture.with_scheme(scheme).model_copy(update={"picture_weight": 1.0})
        network = GmpNetwork(self.network.bart, design).to(self.device)
        start_from_names(network, self.tokenizer)
        carry_over(self.network, network)
        model = type(self)(network, self.tokenizer)
        model.calibration = Calibration()
        return model

    def save(self, folder: Path) -> None:
        self.config.save_pretrained(folder)
        self.tokenizer.save_pretrained(folder)
        self.architecture.calibrated(self.calibration).write(folder)
        save_file(self._saved_weights(), folder / WEIGHTS_FILE)
        # safetensors lets only the owner read its file, whatever the umask.
        shutil.copymode(folder / "config.json", folder / WEIGHTS_FILE)

    def as_served(self, *, int8: bool) -> GmpPredictor:
        """The model that saving and loading would give, but uncalibrated."""
        design = self.architecture.model_copy(update={"int8": int8})
        served: GmpPredictor = Gmp(self.network, self.tokenizer)
        if has_graph(self.config):
            served = FastGmp(design, self.config, self.tokenizer, self._saved_weights())
        else:
            served.architecture = self.architecture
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
        self.network.architecture = self.architecture  # the picture's weight may have been chosen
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
            self._states = self._network.decoded(self._memory, symbols, self._cache)[:, -1:]
        return self._network.next_logits(self._memory, symbols, self._states)[:, 0].cpu().numpy()

    @torch.inference_mode()
    def category_logits(self) -> Array:
        return self._network.category_logits(self._states[:, 0]).cpu().numpy()

    @torch.inference_mode()
    def keep(self, rows: Array) -> None:
        kept = torch.from_numpy(rows).to(self._device)
        self._memory = self._memory.select(kept)
        self._cache.batch_select_indices(kept)
