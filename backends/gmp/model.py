"""GMP behind one object that predicts, saves and loads."""

from collections.abc import Sequence
from pathlib import Path
from typing import Self

import torch
from safetensors.torch import load_file, save_file
from transformers import AutoTokenizer, BartConfig, BartModel, PreTrainedTokenizerBase

from labeler.backends.gmp.batch import Batch, Marker, make_batch
from labeler.backends.gmp.decoding import Decoded, decode
from labeler.backends.gmp.network import Architecture, GmpNetwork
from labeler.backends.gmp.windows import (
    CAPTION_TOKENS,
    Window,
    cut_into_windows,
    split_words,
    token_ids,
)
from labeler.backends.inputs import ModelInput
from labeler.backends.runtime import compute_dtype, loading, mixed_precision, pick_device
from labeler.predictions import PredictedAspect, Prediction

_ARCHITECTURE_FILE = "gmp.json"
_WEIGHTS_FILE = "gmp.safetensors"
_BATCH_WINDOWS = 48


class Gmp:
    def __init__(self, network: GmpNetwork, tokenizer: PreTrainedTokenizerBase) -> None:
        self.network = network
        self.tokenizer = tokenizer

    @classmethod
    def from_backbone(cls, backbone: str, architecture: Architecture, device: str) -> Self:
        """An untrained GMP on pretrained BART. Its new layers draw on torch's random state."""
        with loading(backbone, "Check the setting model.backbone and the connection."):
            model_type = BartConfig.get_config_dict(backbone)[0].get("model_type")
            if model_type != "bart":
                raise ValueError("it is not a BART model")
            tokenizer = AutoTokenizer.from_pretrained(backbone)
            bart = BartModel.from_pretrained(backbone, use_safetensors=True, dtype=torch.float32)
        network = GmpNetwork(bart, architecture)
        names = token_ids([marker.name.lower().replace("_", " ") for marker in Marker], tokenizer)
        with torch.no_grad():
            means = [bart.shared(torch.tensor(pieces)).mean(0) for pieces in names]
            network.markers.weight.copy_(torch.stack(means))
        return cls(network.to(pick_device(device)), tokenizer)

    @classmethod
    def load(cls, folder: Path, device: str) -> Self:
        """Load for prediction only. The folder holds everything but the image encoder."""
        target = pick_device(device)
        with loading(str(folder), "Choose another with `labeler models use`, or retrain."):
            architecture = Architecture.model_validate_json(
                (folder / _ARCHITECTURE_FILE).read_bytes()
            )
            tokenizer = AutoTokenizer.from_pretrained(folder)
            weights = load_file(folder / _WEIGHTS_FILE)
            with torch.device("meta"):
                network = GmpNetwork(BartModel(BartConfig.from_pretrained(folder)), architecture)
        # Matrices are cast once here, where autocast would cast them again for every batch.
        matrices = {name for name, part in network.named_modules() if type(part) is torch.nn.Linear}
        fast = compute_dtype(target)
        weights = {
            name: weight.to(target, fast if name.rpartition(".")[0] in matrices else torch.float32)
            for name, weight in weights.items()
        }
        for stack in ("encoder", "decoder"):
            weights[f"bart.{stack}.embed_tokens.weight"] = weights["bart.shared.weight"]
        network.load_state_dict(weights, assign=True)
        return cls(network, tokenizer)

    def save(self, folder: Path) -> None:
        """Write float16 weights, which halves the size, and BART's shared embedding once."""
        self.network.bart.config.save_pretrained(folder)
        self.tokenizer.save_pretrained(folder)
        (folder / _ARCHITECTURE_FILE).write_text(self.architecture.model_dump_json(indent=2))
        weights = {
            name: weight.to("cpu", torch.float16)
            for name, weight in self.network.state_dict().items()
            if "embed_tokens" not in name
        }
        save_file(weights, folder / _WEIGHTS_FILE)

    @property
    def architecture(self) -> Architecture:
        return self.network.architecture

    @property
    def device(self) -> torch.device:
        return self.network.markers.weight.device

    def windows(self, item: ModelInput) -> list[Window]:
        caption: Sequence[int] = ()
        if item.post.caption and self.architecture.reads_captions:
            caption = token_ids([item.post.caption], self.tokenizer)[0][:CAPTION_TOKENS]
        features = item.image_features if self.architecture.image_slots else None
        return [
            Window(words, owned, caption, features)
            for words, owned in cut_into_windows(split_words(item.post.text, self.tokenizer))
        ]

    def batch(self, windows: Sequence[Window]) -> Batch:
        config = self.network.bart.config
        return make_batch(windows, config, self.architecture.image_slots, self.device)

    @torch.inference_mode()
    def predict(self, items: Sequence[ModelInput]) -> list[Prediction]:
        """One prediction per item, in order."""
        self.network.eval()
        by_post = [self.windows(item) for item in items]
        by_size = sorted(
            (window for windows in by_post for window in windows), key=lambda window: window.size
        )
        decoded: dict[int, list[Decoded]] = {}
        with mixed_precision(self.device):
            for start in range(0, len(by_size), _BATCH_WINDOWS):
                group = by_size[start : start + _BATCH_WINDOWS]
                answers = decode(self.network, self.batch(group))
                decoded.update(zip(map(id, group), answers, strict=True))
        return [_merge([(each, decoded[id(each)]) for each in windows]) for windows in by_post]


def _merge(answers: Sequence[tuple[Window, Sequence[Decoded]]]) -> Prediction:
    aspects: list[PredictedAspect] = []
    for window, found in answers:
        for first, last, probabilities in found:
            start, end = window.words[first].start, window.words[last].end
            if first in window.owned and (not aspects or start >= aspects[-1].end):
                aspects.append(PredictedAspect(start, end, probabilities))
    return Prediction(tuple(aspects))
