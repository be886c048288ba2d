"""GMP behind one object that predicts, saves and loads."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Self

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from transformers import AutoTokenizer, BartConfig, BartModel, PreTrainedTokenizerBase

from labeler.backends.batching import map_by_length
from labeler.backends.gmp.architecture import Architecture
from labeler.backends.gmp.batch import Batch, Marker, make_batch
from labeler.backends.gmp.decoding import Output, decode
from labeler.backends.gmp.network import GmpNetwork
from labeler.backends.inputs import ModelInput
from labeler.backends.runtime import compute_dtype, loading, mixed_precision, pick_device
from labeler.backends.words import Window, covering_words, cut_into_windows, split_words, token_ids
from labeler.core.errors import LabelerError
from labeler.core.posts import Span
from labeler.core.predictions import Calibration, PredictedAspect, Prediction
from labeler.core.scheme import SCHEME
from labeler.settings import ModelSettings

_WEIGHTS_FILE = "gmp.safetensors"
_REMEDY = "Choose another with `labeler models use`, or retrain."
_BATCH_WINDOWS = 48
_CAPTION_TOKENS = 24
_CONTEXT_TOKENS = 128

Answers = Sequence[tuple[Window, Output]]


class Gmp:
    def __init__(self, network: GmpNetwork, tokenizer: PreTrainedTokenizerBase) -> None:
        self.network = network
        self.tokenizer = tokenizer
        design = network.architecture
        self.calibration = Calibration(design.temperature, design.sentiment_bias)

    @classmethod
    def from_backbone(cls, architecture: Architecture, settings: ModelSettings) -> Self:
        """An untrained GMP on pretrained BART. Its new layers draw on torch's random state."""
        backbone = settings.backbone
        with loading(backbone, "Check the setting model.backbone and the connection."):
            model_type = BartConfig.get_config_dict(backbone)[0].get("model_type")
            if model_type != "bart":
                raise ValueError("it is not a BART model")
            tokenizer = AutoTokenizer.from_pretrained(backbone, trust_remote_code=False)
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
        with loading(str(folder), _REMEDY):
            architecture = Architecture.read(folder)
            tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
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
        try:
            network.load_state_dict(weights, assign=True)
        except RuntimeError:
            raise LabelerError(f"The files in {folder} do not belong together. {_REMEDY}") from None
        return cls(network, tokenizer)

    def save(self, folder: Path) -> None:
        """Write float16 weights, which halves the size, and BART's shared embedding once."""
        self.network.bart.config.save_pretrained(folder)
        self.tokenizer.save_pretrained(folder)
        self.architecture.write(folder, self.calibration)
        weights = {
            name: weight.to("cpu", torch.float16)
            for name, weight in self.network.state_dict().items()
            if "embed_tokens" not in name
        }
        save_file(weights, folder / _WEIGHTS_FILE)

    def centre_pictures(self, items: Sequence[ModelInput]) -> None:
        """Measure the picture's vote from the mean picture of `items`."""
        pictures = [item.image_features for item in items if item.image_features is not None]
        self.network.picture_vote.mean.copy_(torch.from_numpy(np.mean(pictures, 0)))

    @property
    def architecture(self) -> Architecture:
        return self.network.architecture

    @property
    def image_encoder(self) -> str | None:
        return self.architecture.image_encoder

    @property
    def device(self) -> torch.device:
        return self.network.markers.weight.device

    def windows(self, item: ModelInput, spans: Sequence[Span] = ()) -> list[Window]:
        """`spans` are those to be judged."""
        post, design = item.post, self.architecture
        words = split_words(post.text, self.tokenizer)
        given = [covering_words(words, *span) for span in spans]
        is_sentence = design.task.labels_whole_post
        caption = self._tokens(post.caption if design.reads_captions else None, _CAPTION_TOKENS)
        context = self._tokens(item.context, _CONTEXT_TOKENS)
        return [
            replace(
                window,
                caption=caption,
                context=context,
                image_features=item.image_features if design.image_slots else None,
                given=[range(len(window.words))] if is_sentence else _owned(window, given),
            )
            for window in cut_into_windows(words)
        ]

    def _tokens(self, text: str | None, most: int) -> Sequence[int]:
        return token_ids([text], self.tokenizer)[0][:most] if text else ()

    def batch(self, windows: Sequence[Window]) -> Batch:
        config = self.network.bart.config
        return make_batch(windows, config, self.architecture.image_slots, self.device)

    def predict(self, items: Sequence[ModelInput]) -> list[Prediction]:
        """One prediction per item, in order."""
        task = self.architecture.task
        if task.finds_spans:
            return [*map(_merge, self._answers([*map(self.windows, items)], finds_spans=True))]
        return self.judge(items, [task.spans_to_judge(item.post) for item in items])

    def judge(
        self, items: Sequence[ModelInput], spans: Sequence[Sequence[Span]]
    ) -> list[Prediction]:
        """The sentiments of exactly these spans."""
        answers = self._answers([*map(self.windows, items, spans)], finds_spans=False)
        is_sentence = self.architecture.task.labels_whole_post
        return [*map(_averaged if is_sentence else _judged, spans, answers)]

    @torch.inference_mode()
    def _answers(self, by_post: Sequence[Sequence[Window]], *, finds_spans: bool) -> list[Answers]:
        run = partial(decode, self.network.eval(), finds_spans=finds_spans)
        with mixed_precision(self.device):
            answers = iter(
                map_by_length(
                    lambda group: run(self.batch(group), self.calibration),
                    [window for windows in by_post for window in windows],
                    _BATCH_WINDOWS,
                    lambda window: window.size,
                )
            )
        return [[(window, next(answers)) for window in windows] for windows in by_post]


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
        for first, last, probabilities, confidence in found.aspects:
            start, end = window.words[first].start, window.words[last].end
            if first in window.owned and (not aspects or start >= aspects[-1].end):
                aspects.append(PredictedAspect(start, end, probabilities, confidence))
    return Prediction(tuple(aspects), 1 - math.prod(1 - found.missed for _, found in answers))


def _judged(spans: Sequence[Span], answers: Answers) -> Prediction:
    """The given spans come back as they were given, even those inside a word."""
    pairs = zip(spans, (each for _, found in answers for each in found.aspects), strict=True)
    return Prediction(tuple(PredictedAspect(*span, each.probabilities) for span, each in pairs))


def _averaged(whole: Sequence[Span], answers: Answers) -> Prediction:
    """A post's sentiment is the mean over its windows, weighted by their words."""
    verdicts = [found.aspects[0].probabilities for _, found in answers]
    weights = [len(window.owned) for window, _ in answers]
    mean = {x: fmean([each[x] for each in verdicts], weights) for x in SCHEME.labels if verdicts}
    return Prediction(tuple(PredictedAspect(*span, mean) for span in whole if verdicts))
