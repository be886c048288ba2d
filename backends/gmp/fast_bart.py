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
    hiding: Array
    """(windows, 1, 1, tokens): what is added to the attention's scores, to hide the padding."""

    def select(self, rows: Array) -> Source:
        return Source([each[rows] for each in self.projections], self.hiding[rows])

    def joined(self, other: Source) -> Source:
        pairs = zip(self.projections, other.projections, strict=True)
        hiding = np.concatenate([self.hiding, other.hiding], -1)
        return Source([np.concatenate(x, 2) for x in pairs], hiding)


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
        layout = _by_head(mask, self._config.encoder_attention_heads)
        [states] = self._encode(embedded[mask], positions, *layout, _hiding(mask))
        return np.take(states, _places(mask), 0)

    def source(self, states: Array, mask: Array) -> Source:
        there, _ = _by_head(mask, self._config.decoder_attention_heads)
        return Source(self._project(states[mask], there), _hiding(mask))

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
        states, *cache = self._decode(*inputs, source.hiding, *source.projections, *cache)
        return states.reshape(embedded.shape), cache


def _places(mask: Array) -> Array:
    """Where each token is among the real ones. Padding gets a real token, which the mask hides."""
    places: Array = mask.cumsum(dtype=np.int64) - 1
    return places.clip(min=0).reshape(mask.shape)


def _by_head(mask: Array, heads: int) -> tuple[Array, Array]:
    """Indices that take the heads' parts of the real tokens to (windows, heads, tokens), and back.

    One Gather then both pads and transposes, which is quicker than the fused attention.
    """
    there = _places(mask)[:, None] * heads + np.arange(heads)[:, None]
    return there, np.arange(there.size).reshape(there.shape).swapaxes(1, 2)[mask]


def _hiding(mask: Array) -> Array:
    return np.where(mask, np.float32(0), np.float32(-np.inf))[:, None, None]


class _Stack(Graph):
    """States are (tokens, width), with all the windows end to end, except in attention."""

    def __init__(self, stack: str, config: Any, weights: Mapping[str, Array], int8: bool) -> None:
        super().__init__(weights, int8=int8)
        self._name, self._width = f"bart.{stack}", config.d_model
        self._heads = getattr(config, f"{stack}_attention_heads")
        self._head_width = self._width // self._heads
        count = getattr(config, f"{stack}_layers")
        self._layers = [f"{self._name}.layers.{index}" for index in range(count)]
        self._activation = activation_of(config, stack)
        self._epsilon = norm_epsilon_of(config, stack)

    def encoder(self) -> Run:
        states = self._positioned(self.input(), self.input(np.int64))
        there, back, hiding = self.input(np.int64), self.input(np.int64), self.input()
        for layer in self._layers:
            block = f"{layer}.self_attn"
            parts = (self._gathered(self.linear(states, f"{block}.{x}_proj"), there) for x in "qkv")
            attended = self._gathered(self._attention(*parts, hiding), back)
            states = self._feed_forward(self._after_attention(states, attended, block), layer)
        return self.compile([states])

    def projections(self) -> Run:
        states, there = self.input(), self.input(np.int64)
        names = (f"{x}.encoder_attn.{part}_proj" for x in self._layers for part in "kv")
        return self.compile([self._gathered(self.linear(states, name), there) for name in names])

    def decoder(self) -> Run:
        states = self._positioned(self.input(), self.input(np.int64))
        shape, hiding = self.input(np.int64), self.input()
        sources, caches = ([(self.input(), self.input()) for _ in self._layers] for _ in range(2))
        grown = []

        def projected(block: str, parts: str) -> list[str]:
            rows = (self.linear(states, f"{block}.{part}_proj") for part in parts)
            return [self.add("Reshape", each, shape) for each in rows]

        def swapped(steps_and_heads: str) -> str:
            return self.add("Transpose", steps_and_heads, perm=[0, 2, 1, 3])

        for layer, source, cache in zip(self._layers, sources, caches, strict=True):
            block = f"{layer}.self_attn"
            inputs = *projected(block, "qkv"), "", "", "", *cache  # with no bias and no masks
            attended, *kept = self.several(
                3,
                "MultiHeadAttention",
                *inputs,
                domain=FUSED,
                num_heads=self._heads,
                unidirectional=1,
            )
            grown += kept
            states = self._after_attention(states, attended, block)
            block = f"{layer}.encoder_attn"
            query = swapped(self.reshape(projected(block, "q")[0], 0, 0, self._heads, -1))
            attended = swapped(self._attention(query, *source, hiding))
            states = self._feed_forward(self._after_attention(states, attended, block), layer)
        return self.compile([states, *grown])

    def _gathered(self, values: str, indices: str) -> str:
        return self.add("Gather", self.reshape(values, -1, self._head_width), indices)

    def _attention(self, *inputs: str) -> str:
        """From queries, keys and values as (windows, heads, tokens, head width), and the hiding."""
        query, key, value, hiding = inputs
        scale = self._head_width**-0.5
        scores = self.add("FusedMatMul", query, key, domain=FUSED, transB=1, alpha=scale)
        return self.add("MatMul", self.add("Softmax", self.add("Add", scores, hiding)), value)

    def _positioned(self, embedded: str, positions: str) -> str:
        table = self.constant(
            self._weights[f"{self._name}.embed_positions.weight"][UNUSED_POSITIONS:]
        )
        placed = self.add("Gather", table, positions)
        return self._normed_sum(embedded, placed, f"{self._name}.layernorm_embedding")

    def _after_attention(self, states: str, attended: str, block: str) -> str:
        change = self.linear(self.reshape(attended, -1, self._width), f"{block}.out_proj")
        return self._normed_sum(change, states, f"{block}_layer_norm")

    def _feed_forward(self, states: str, layer: str) -> str:
        if self._activation == "relu":
            hidden = self.add("Relu", self.linear(states, f"{layer}.fc1"))
        else:
            parts = self.product(states, f"{layer}.fc1"), self.weight(f"{layer}.fc1.bias")
            hidden = self.add(ACTIVATIONS[self._activation], *parts, domain=FUSED)
        change = self.linear(hidden, f"{layer}.fc2", after_gelu=True)
        return self._normed_sum(change, states, f"{layer}.final_layer_norm")

    def _normed_sum(self, first: str, second: str, norm: str) -> str:
        """SkipLayerNormalization would do both in one operator, but takes three times as long."""
        weights = map(self.weight, (f"{norm}.weight", f"{norm}.bias"))
        total = self.add("Add", first, second)
        return self.add("LayerNormalization", total, *weights, epsilon=self._epsilon)
