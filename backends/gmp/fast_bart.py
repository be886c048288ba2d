"""BART's encoder and decoder as ONNX graphs. The weights keep the names that transformers gives."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from labeler.backends.gmp.batch import Array
from labeler.backends.gmp.bert_as_bart import (
    ACTIVATIONS,
    UNUSED_POSITIONS,
    activation_of,
    named_as_bart,
    norm_epsilon_of,
)
from labeler.backends.gmp.graph import FUSED, Graph, Run


class Source(NamedTuple):
    """What the decoder attends to."""

    projections: list[Array]
    """The keys and the values of each layer in turn, as (windows, heads, tokens, head width)."""
    mask: Array

    def select(self, rows: Array) -> Source:
        return Source([each[rows] for each in self.projections], self.mask[rows])

    def joined(self, other: Source) -> Source:
        pairs = zip(self.projections, other.projections, strict=True)
        return Source([np.concatenate(x, 2) for x in pairs], np.hstack([self.mask, other.mask]))


class FastBart:
    """Arrays come and go as (windows, tokens, width), but no time is spent on their padding."""

    def __init__(self, config: Any, weights: Mapping[str, Array], *, int8: bool) -> None:
        self._config, weights = config, named_as_bart(weights, config)
        self._encode = _Stack("encoder", config, weights, int8).encoder()
        self._project = _Stack("decoder", config, weights, int8).projections()
        self._decode = _Stack("decoder", config, weights, int8).decoder()

    def encode(self, embedded: Array, mask: Array) -> Array:
        """Positions count the real tokens, so the mask may have gaps."""
        positions = (mask.cumsum(1) - 1)[mask]
        inputs = embedded[mask], positions, _places(mask), np.flatnonzero(mask)
        [states] = self._encode(*inputs, mask.astype(np.int32))
        return np.take(states, _places(mask), 0)

    def source(self, states: Array, mask: Array) -> Source:
        return Source(self._project(states[mask], _places(mask)), mask.astype(np.int32))

    def empty_cache(self, size: int) -> list[Array]:
        heads = self._config.decoder_attention_heads
        empty = np.empty((size, heads, 0, self._config.d_model // heads), np.float32)
        return [empty] * 2 * int(self._config.decoder_layers)

    def decode(
        self, embedded: Array, source: Source, cache: list[Array]
    ) -> tuple[Array, list[Array]]:
        """The states of the steps that follow those in the cache, and the cache with them."""
        size, steps, width = embedded.shape
        positions = np.tile(cache[0].shape[2] + np.arange(steps, dtype=np.int64), size)
        inputs = embedded.reshape(-1, width), positions, np.array(embedded.shape, np.int64)
        states, *cache = self._decode(*inputs, source.mask, *source.projections, *cache)
        return states.reshape(embedded.shape), cache


def _places(mask: Array) -> Array:
    """Where each token is among the real ones. Padding gets a real token, which the mask hides."""
    places: Array = mask.cumsum(dtype=np.int64) - 1
    return places.clip(min=0).reshape(mask.shape)


class _Stack(Graph):
    """States are (tokens, width), with all the windows end to end, except in attention."""

    def __init__(self, stack: str, config: Any, weights: Mapping[str, Array], int8: bool) -> None:
        super().__init__(weights, int8=int8)
        self._name, self._width = f"bart.{stack}", config.d_model
        self._heads = getattr(config, f"{stack}_attention_heads")
        count = getattr(config, f"{stack}_layers")
        self._layers = [f"{self._name}.layers.{index}" for index in range(count)]
        self._activation = activation_of(config, stack)
        self._epsilon = norm_epsilon_of(config, stack)

    def encoder(self) -> Run:
        states = self._positioned(self.input(), self.input(np.int64))
        places, real, mask = self.input(np.int64), self.input(np.int64), self.input(np.int32)
        for layer in self._layers:
            block = f"{layer}.self_attn"
            parts = (self.linear(states, f"{block}.{part}_proj") for part in "qkv")
            attended, *_ = self._attention(*(self.add("Gather", x, places) for x in parts), mask)
            attended = self.add("Gather", self.reshape(attended, -1, self._width), real)
            states = self._feed_forward(self._after_attention(states, attended, block), layer)
        return self.compile([states])

    def projections(self) -> Run:
        states, places = self.input(), self.input(np.int64)
        outputs = []
        for name in (f"{x}.encoder_attn.{part}_proj" for x in self._layers for part in "kv"):
            by_window = self.add("Gather", self.linear(states, name), places)
            by_head = self.reshape(by_window, 0, 0, self._heads, -1)
            outputs.append(self.add("Transpose", by_head, perm=[0, 2, 1, 3]))
        return self.compile(outputs)

    def decoder(self) -> Run:
        states = self._positioned(self.input(), self.input(np.int64))
        shape, mask = self.input(np.int64), self.input(np.int32)
        sources, caches = ([(self.input(), self.input()) for _ in self._layers] for _ in range(2))
        grown = []

        def projected(block: str, parts: str) -> list[str]:
            rows = (self.linear(states, f"{block}.{part}_proj") for part in parts)
            return [self.add("Reshape", each, shape) for each in rows]

        for layer, source, cache in zip(self._layers, sources, caches, strict=True):
            block = f"{layer}.self_attn"
            query, key, value = projected(block, "qkv")
            attended, *kept = self._attention(query, key, value, "", *cache)
            grown += kept
            states = self._after_attention(states, self.reshape(attended, -1, self._width), block)
            block = f"{layer}.encoder_attn"
            attended, *_ = self._attention(*projected(block, "q"), *source, mask)
            states = self._after_attention(states, self.reshape(attended, -1, self._width), block)
            states = self._feed_forward(states, layer)
        return self.compile([states, *grown])

    def _attention(self, *inputs: str) -> list[str]:
        """From queries, keys, values, a mask and perhaps a cache. A cache makes it causal."""
        query, key, value, mask, *cache = inputs
        return self.several(
            1 + len(cache),
            "MultiHeadAttention",
            *(query, key, value, "", mask, "", *cache),
            domain=FUSED,
            num_heads=self._heads,
            unidirectional=int(bool(cache)),
        )

    def _positioned(self, embedded: str, positions: str) -> str:
        table = self.constant(
            self._weights[f"{self._name}.embed_positions.weight"][UNUSED_POSITIONS:]
        )
        placed = self.add("Gather", table, positions)
        return self._normed_sum(embedded, placed, f"{self._name}.layernorm_embedding")

    def _after_attention(self, states: str, attended: str, block: str) -> str:
        change, bias = self.product(attended, f"{block}.out_proj"), f"{block}.out_proj.bias"
        return self._normed_sum(change, states, f"{block}_layer_norm", bias)

    def _feed_forward(self, states: str, layer: str) -> str:
        if self._activation == "relu":
            hidden = self.add("Relu", self.linear(states, f"{layer}.fc1"))
        else:
            parts = self.product(states, f"{layer}.fc1"), self.weight(f"{layer}.fc1.bias")
            hidden = self.add(ACTIVATIONS[self._activation], *parts, domain=FUSED)
        change = self.product(hidden, f"{layer}.fc2", after_gelu=True)
        return self._normed_sum(change, states, f"{layer}.final_layer_norm", f"{layer}.fc2.bias")

    def _normed_sum(self, first: str, second: str, norm: str, *bias: str) -> str:
        weights = map(self.weight, (f"{norm}.weight", f"{norm}.bias", *bias))
        return self.add(
            "SkipLayerNormalization", first, second, *weights, domain=FUSED, epsilon=self._epsilon
        )
