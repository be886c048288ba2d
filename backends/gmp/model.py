"""GMP behind one object that predicts, saves and loads."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Self

import torch
from safetensors.torch import load_file, save_file
from transformers import AutoTokenizer, BartConfig, BartModel, PreTrainedTokenizerBase

from labeler.backends.batching import map_by_length
from labeler.backends.gmp.architecture import Architecture
from labeler.backends.gmp.batch import Batch, Marker, make_batch
from labeler.backends.gmp.decoding import Decoded, decode
from labeler.backends.gmp.network import GmpNetwork
from labeler.backends.inputs import ModelInput
from labeler.backends.runtime import compute_dtype, loading, mixed_precision, pick_device
from labeler.backends.words import Window, covering_words, cut_into_windows, split_words, token_ids
from labeler.posts import Span
from labeler.predictions import PredictedAspect, Prediction
from labeler.settings import ModelSettings

_WEIGHTS_FILE = "gmp.safetensors"
_BATCH_WINDOWS = 48
_CAPTION_TOKENS = 24


class Gmp:
    def __init__(self, network: GmpNetwork, tokenizer: PreTrainedTokenizerBase) -> None:
        self.network = network
        self.tokenizer = tokenizer

    @classmethod
    def from_backbone(cls, architecture: Architecture, settings: ModelSettings) -> Self:
        """An untrained GMP on pretrained BART. Its new layers draw on torch's random state."""
        backbone = settings.backbone
        with loading(backbone, "Check the setting model.backbone and the connection."):
            model_type = BartConfig.get_config_dict(backbone)[0].get("model_type")
            if model_type != "bart":
                raise ValueError("it is not a BART model")
            tokenizer = AutoTokenizer.from_pretrained(backbone)
            config = BartConfig.from_pretrained(backbone)
            if 0 < settings.decoder_layers < (config.decoder_layers or 0):
                config.decoder_layers = settings.decoder_layers
            bart = BartModel.from_pretrained(
                backbone, config=config, use_safetensors=True, dtype=torch.float32
            )
        network = GmpNetwork(bart, architecture)
        names = token_ids([marker.name.lower().replace("_", " ") for marker in Marker], tokenizer)
        with torch.no_grad():
            means = [bart.shared(torch.tensor(pieces)).mean(0) for pieces in names]
            network.markers.weight.copy_(torch.stack(means))
        return cls(network.to(pick_device(settings.device)), tokenizer)

    @classmethod
    def load(cls, folder: Path, device: str, *, trainable: bool = False) -> Self:
        """The folder holds everything but the image encoder."""
        target = pick_device(device)
        with loading(str(folder), "Choose another with `labeler models use`, or retrain."):
            architecture = Architecture.read(folder)
            tokenizer = AutoTokenizer.from_pretrained(folder)
            weights = load_file(folder / _WEIGHTS_FILE)
            with torch.device("meta"):
                network = GmpNetwork(BartModel(BartConfig.from_pretrained(folder)), architecture)
        # Matrices are cast once here, where autocast would cast them again for every batch.
        matrices = {name for name, part in network.named_modules() if type(part) is torch.nn.Linear}
        fast = torch.float32 if trainable else compute_dtype(target)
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
        self.architecture.write(folder)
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
    def image_encoder(self) -> str | None:
        return self.architecture.image_encoder

    @property
    def device(self) -> torch.device:
        return self.network.markers.weight.device

    def windows(self, item: ModelInput) -> list[Window]:
        post, design = item.post, self.architecture
        caption: Sequence[int] = ()
        if post.caption and design.reads_captions:
            caption = token_ids([post.caption], self.tokenizer)[0][:_CAPTION_TOKENS]
        features = item.image_features if design.image_slots else None
        words = split_words(post.text, self.tokenizer)
        spans = () if design.task.finds_spans else post.given_spans
        given = [covering_words(words, *span) for span in spans]
        return [
            replace(window, caption=caption, image_features=features, given=_owned(window, given))
            for window in cut_into_windows(words)
        ]

    def batch(self, windows: Sequence[Window]) -> Batch:
        config = self.network.bart.config
        return make_batch(windows, config, self.architecture.image_slots, self.device)

    @torch.inference_mode()
    def predict(self, items: Sequence[ModelInput]) -> list[Prediction]:
        """One prediction per item, in order."""
        self.network.eval()
        by_post = [self.windows(item) for item in items]
        with mixed_precision(self.device):
            answers = iter(
                map_by_length(
                    lambda group: decode(self.network, self.batch(group)),
                    [window for windows in by_post for window in windows],
                    _BATCH_WINDOWS,
                    lambda window: window.size,
                )
            )
        found = [[(window, next(answers)) for window in windows] for windows in by_post]
        if self.architecture.task.finds_spans:
            return list(map(_merge, found))
        return [_judged(x.post.given_spans, each) for x, each in zip(items, found, strict=True)]


Answers = Sequence[tuple[Window, Sequence[Decoded]]]


def _owned(window: Window, aspects: Sequence[range]) -> list[range]:
    """The aspects that start among the window's own words, cut off at its end."""
    return [
        range(words.start - window.offset, min(words.stop - window.offset, len(window.words)))
        for words in aspects
        if words.start - window.offset in window.owned
    ]


def _merge(answers: Answers) -> Prediction:
    aspects: list[PredictedAspect] = []
    for window, found in answers:
        for first, last, probabilities, confidence in found:
            start, end = window.words[first].start, window.words[last].end
            if first in window.owned and (not aspects or start >= aspects[-1].end):
                aspects.append(PredictedAspect(start, end, probabilities, confidence))
    return Prediction(tuple(aspects))


def _judged(spans: Sequence[Span], answers: Answers) -> Prediction:
    """The given spans come back as they were given, even those inside a word."""
    pairs = zip(spans, (each for _, found in answers for each in found), strict=True)
    return Prediction(tuple(PredictedAspect(*span, each.probabilities) for span, each in pairs))
