"""GMP as it is served: `network.py`'s layers on ONNX Runtime and numpy, with no torch."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import tokenizers
from safetensors.numpy import load_file

from labeler.backends.batching import PADDING
from labeler.backends.gmp.architecture import VOTE_SCALE, WEIGHTS_FILE, Architecture
from labeler.backends.gmp.batch import FIRST_LABEL, STOP, Array, Batch, Marker
from labeler.backends.gmp.bert_as_bart import has_graph
from labeler.backends.gmp.decoding import Pointer, allowed_symbols, under_grammar
from labeler.backends.gmp.fast_bart import FastBart, Source
from labeler.backends.gmp.graph import Graph
from labeler.backends.gmp.predictor import GmpPredictor
from labeler.backends.gmp.prompt_layout import MAX_COUNT, PromptLayout
from labeler.backends.load_errors import load_error
from labeler.backends.words import Tokenizer
from labeler.core.errors import LabelerError

REMEDY = "Choose another with `labeler models use`, or retrain."
_UNKNOWN = ("<unk>", "[UNK]")


def load_for_serving(folder: Path, device: str = "auto", remedy: str = REMEDY) -> GmpPredictor:
    """On the processor, unless `device` names a GPU: looking for one would mean loading torch."""
    try:
        config = SimpleNamespace(**json.loads((folder / "config.json").read_bytes()))
        if device in ("auto", "cpu") and has_graph(config):
            saved = _SavedTokenizer(folder / "tokenizer.json"), load_file(folder / WEIGHTS_FILE)
            return FastGmp(Architecture.read(folder), config, *saved)
    except KeyError:
        raise LabelerError(f"The files in {folder} do not belong together. {remedy}") from None
    except Exception as error:  # tokenizers and ONNX Runtime have no narrower class in common
        raise load_error(folder, error, remedy) from error
    from labeler.backends.gmp.model import Gmp

    return Gmp.load(folder, device, remedy)


class _SavedTokenizer:
    """A `Tokenizer` that does not take seconds to import."""

    def __init__(self, file: Path) -> None:
        self._tokenizer = tokenizers.Tokenizer.from_buffer(file.read_bytes())
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        self.unk_token_id = next(filter(None, map(self._tokenizer.token_to_id, _UNKNOWN)), 0)

    def __call__(
        self, texts: list[str], /, *, add_special_tokens: bool, split_special_tokens: bool
    ) -> dict[str, list[list[int]]]:
        self._tokenizer.encode_special_tokens = split_special_tokens
        encoded = (self._tokenizer.encode(x, add_special_tokens=add_special_tokens) for x in texts)
        return {"input_ids": [each.ids for each in encoded]}


class FastGmp(GmpPredictor):
    def __init__(
        self, design: Architecture, config: Any, tokenizer: Tokenizer, weights: Mapping[str, Array]
    ) -> None:
        super().__init__(design, config, tokenizer)
        self._bart = FastBart(config, weights, int8=design.int8)
        self._layout = PromptLayout(design)
        self._vocabulary = weights["bart.shared.weight"]
        self._markers = weights["markers.weight"].astype(np.float32)
        if self._vocabulary.shape != (config.vocab_size, config.d_model):
            raise KeyError("bart.shared.weight")
        if len(self._markers) != Marker.STOP + design.first_word:
            raise KeyError("markers.weight")
        self._categories = (
            np.empty((0, 0, config.d_model), np.float32),
            np.empty((0, 0), np.float32),
        )
        if categories := design.scheme.categories:
            shape = len(categories), 1 + len(design.task.labels)
            matrix, bias = (
                weights[f"category_head.{x}"].astype(np.float32) for x in ("weight", "bias")
            )
            self._categories = matrix.reshape(*shape, -1), bias.reshape(shape)

        def head(*steps: str) -> Callable[[Array], Array]:
            """A step is a linear layer's name, or an ONNX operator's, which has a capital."""
            graph = Graph(weights, int8=design.int8)
            rows = graph.input()
            for step in steps:
                rows = graph.linear(rows, step) if step.islower() else graph.add(step, rows)
            run = graph.compile([rows])
            return lambda x: run(x.reshape(-1, x.shape[-1]))[0].reshape(*x.shape[:-1], -1)

        self._word_keys = head("word_keys.0", "Relu", "word_keys.3")
        if design.counts_aspects:
            self._count_head = head("count_head.0", "Tanh", "count_head.2")
        if design.aspect_prompt:
            self._aspect_prompts = head("aspect_prompts.0", "LeakyRelu")
        if design.sentiment_prompt != "none":
            self._sentiment_prompts = head("sentiment_prompts")
        if design.image_slots:
            self._image_projection = head("image_projection.1")
        if design.picture_votes:
            self._mean_picture = weights["picture_vote.mean"].astype(np.float32)
            self._vote_weights = weights["picture_vote.weight"].astype(np.float32)

    def read(self, batch: Batch[Array]) -> Pointer:
        design, bart, config = self.architecture, self._bart, self.config
        embedded, mask = self._embed(batch), batch.token_mask
        size = len(mask)
        states = bart.encode(embedded, mask)
        source = bart.source(states, mask)
        if design.prompt:
            prompt, prompt_mask = self._prompt(batch, source)
            if design.encodes_prompt:
                mask = np.hstack([mask, prompt_mask])
                states = bart.encode(np.hstack([embedded, prompt]), mask)
                source = bart.source(states, mask)
            else:
                source = source.joined(bart.source(prompt, prompt_mask))

        words, word_states = (_pick(x, batch.word_positions) for x in (embedded, states))
        keys = words / 2
        keys[batch.word_mask] += self._word_keys(word_states[batch.word_mask]) / 2
        if design.contextual_pointer:
            words, keys = words + word_states / 2, keys + word_states / 4
        symbols = np.tile(self._markers[Marker.STOP :], (size, 1, 1))
        feedback = np.hstack([symbols, words])
        if design.task.has_implicit:
            feedback[:, STOP] += words.mean(1, where=batch.word_mask[..., None])
        opening = self._embeddings(
            np.tile([config.decoder_start_token_id, config.bos_token_id], (size, 1))
        )
        return _Pointer(
            bart,
            design,
            self._categories,
            source,
            bart.empty_cache(size),
            opening,
            keys=np.hstack([symbols, keys]),
            feedback=feedback,
            word_mask=batch.word_mask,
            votes=self._votes(batch),
        )

    def _prompt(self, batch: Batch[Array], source: Source) -> tuple[Array, Array]:
        design, layout, size = self.architecture, self._layout, len(batch.given)
        prompt = self._repeated(layout.markers, size)
        counts = (batch.given[..., 0] != PADDING).sum(1)
        if design.task.finds_spans:
            counts[:] = MAX_COUNT
        if design.counts_aspects or layout.queries:
            opening = self._embeddings(np.full((size, 1), self.config.bos_token_id))
            queries = np.hstack([opening, self._repeated(layout.queries, size)])
            decoded, _ = self._bart.decode(queries, source, self._bart.empty_cache(size))
            shape = size, -1, prompt.shape[-1]
            if design.counts_aspects:
                counts = self._count_head(decoded[:, 0]).argmax(-1)
            if design.aspect_prompt:
                pairs = self._aspect_prompts(decoded[:, 1:3]).reshape(size, 2, MAX_COUNT, -1)
                prompt[:, layout.slots(Marker.ASPECT)] = pairs.swapaxes(1, 2).reshape(shape)
            if design.sentiment_prompt != "none":
                slots = self._sentiment_prompts(decoded[:, -1])
                prompt[:, layout.slots(Marker.FEELING)] = slots.reshape(shape)
        mask = layout.mask(counts)
        is_used = mask.any(0)
        return prompt[:, is_used], mask[:, is_used]

    def _embed(self, batch: Batch[Array]) -> Array:
        markers = batch.token_ids - self.config.vocab_size
        embedded = self._embeddings(np.where(markers < 0, batch.token_ids, 0))
        embedded[markers >= 0] = self._markers[markers[markers >= 0]]
        if (pictures := batch.image_features) is not None:
            spread = np.sqrt(pictures.var(1, keepdims=True) + 1e-5)
            slots = self._image_projection((pictures - pictures.mean(1, keepdims=True)) / spread)
            embedded[markers == Marker.SLOT] = slots.reshape(-1, embedded.shape[-1])
        return embedded

    def _votes(self, batch: Batch[Array]) -> Array:
        design, (size, words) = self.architecture, batch.word_mask.shape
        votes = np.zeros((size, design.first_word + words), np.float32)
        if design.picture_votes and batch.image_features is not None:
            pictured = (batch.token_ids == self.config.vocab_size + Marker.IMAGE).any(1)
            centred = batch.image_features - self._mean_picture
            centred /= np.linalg.norm(centred, axis=1, keepdims=True).clip(min=1e-12)
            scale = VOTE_SCALE * design.picture_weight
            votes[pictured, FIRST_LABEL : design.first_word] = scale * centred @ self._vote_weights
        return votes

    def _embeddings(self, ids: Array) -> Array:
        scale = self.config.d_model**0.5 if self.config.scale_embedding else 1
        embedded: Array = self._vocabulary[ids].astype(np.float32) * scale
        return embedded

    def _repeated(self, markers: Sequence[Marker], size: int) -> Array:
        return np.tile(self._markers[[*map(int, markers)]], (size, 1, 1))


@dataclass(slots=True)
class _Pointer:
    bart: FastBart
    design: Architecture
    category_head: tuple[Array, Array]
    source: Source
    cache: list[Array]
    opening: Array
    """What the decoder reads before the first symbol. The rest are as in `network.Memory`."""
    keys: Array
    feedback: Array
    word_mask: Array
    votes: Array
    state: Array = field(init=False)

    def next_logits(self, written: Array) -> Array:
        if cached := self.cache[0].shape[2]:
            inputs = _pick(self.feedback, written[:, cached - self.opening.shape[1] :])
        else:
            inputs = np.hstack([self.opening, _pick(self.feedback, written)])
        states, self.cache = self.bart.decode(inputs, self.source, self.cache)
        self.state = states[:, -1]
        logits = (self.keys @ self.state[..., None])[..., 0] + self.votes
        allowed = allowed_symbols(written, self.word_mask, self.design)[:, -1]
        masked: Array = under_grammar(logits, allowed, self.design, np)
        return masked

    def category_logits(self) -> Array:
        matrix, bias = self.category_head
        logits: Array = np.einsum("wd,cld->wcl", self.state, matrix) + bias
        return logits

    def keep(self, rows: Array) -> None:
        self.source, self.cache = self.source.select(rows), [each[rows] for each in self.cache]
        for name in ("opening", "keys", "feedback", "word_mask", "votes"):
            setattr(self, name, getattr(self, name)[rows])


def _pick(vectors: Array, positions: Array) -> Array:
    picked: Array = vectors[np.arange(len(vectors))[:, None], positions]
    return picked
