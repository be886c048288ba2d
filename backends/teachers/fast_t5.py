"""T5's encoder in int8 on ONNX Runtime."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from scipy.linalg import hadamard
from torch import Tensor

from labeler.backends.gmp.batch import Array
from labeler.backends.gmp.graph import FUSED, Graph

_MIXED_FEATURES = 64
_TOKENS_AT_ONCE = 512
_ACTIVATIONS = {"gelu_new": ("FastGelu", FUSED), "gelu": ("Gelu", FUSED), "relu": ("Relu", "")}


def can_quantise(config: Any) -> bool:
    return config.dense_act_fn in _ACTIVATIONS


class Int8Encoder:
    """Only texts of equal length run together, so that none is padded or sways another."""

    def __init__(self, encoder: Any, upper_layer: int) -> None:
        self._embed = encoder.embed_tokens
        self._position_bias = encoder.block[0].layer[0].SelfAttention.compute_bias
        self._run = _Encoder(encoder.config, encoder.state_dict()).compiled(upper_layer)

    def __call__(self, tokens: Tensor, mask: Tensor) -> Sequence[Tensor]:
        """The states after `upper_layer` layers and the last states, as (texts, tokens, width)."""
        by_length = defaultdict(list)
        for row, length in enumerate(mask.sum(1).tolist()):
            by_length[length].append(row)
        states = torch.zeros(2, *tokens.shape, self._embed.embedding_dim)
        for length, alike in by_length.items():
            bias = self._position_bias(length, length).contiguous().numpy()
            for rows in torch.tensor(alike).split(math.ceil(_TOKENS_AT_ONCE / length)):
                found = self._run(self._embed(tokens[rows, :length]).numpy(), bias)
                states[:, rows, :length] = torch.from_numpy(np.stack(found))
        return states.unbind()


class _Mixed(Mapping[str, Array]):
    """Weights for inputs whose features were mixed. Each is made when it is asked for."""

    def __init__(self, weights: Mapping[str, Tensor], mixer: Array) -> None:
        self._weights, self._mixer = weights, torch.from_numpy(mixer)

    def __getitem__(self, name: str) -> Array:
        weight = self._weights[name]
        if weight.ndim == 2:
            weight = (weight.reshape(-1, len(self._mixer)) @ self._mixer).view_as(weight)
        return weight.numpy()

    def __iter__(self) -> Iterator[str]:
        return iter(self._weights)

    def __len__(self) -> int:
        return len(self._weights)


class _Encoder(Graph):
    """A few of T5's features are hundreds of times the rest, which a byte would round to nothing.

    So each layer's input is first turned by a Hadamard matrix, which spreads them over their
    neighbours, and its weights are turned likewise. In exact numbers that changes no product.
    """

    def __init__(self, config: Any, weights: Mapping[str, Tensor]) -> None:
        self._config, self._inner = config, config.num_heads * config.d_kv
        self._block = math.gcd(_MIXED_FEATURES, config.d_model, config.d_ff, self._inner)
        mixer = hadamard(self._block).astype(np.float32) / np.float32(self._block**0.5)
        super().__init__(_Mixed(weights, mixer), int8=True)
        self._mixer = self.constant(mixer)

    def compiled(self, upper_layer: int) -> Any:
        embedded, bias = self.input(), self.input()
        states = [self.reshape(embedded, -1, self._config.d_model)]
        shape = self.add("Shape", embedded)
        inner = self.constant([self._inner], np.int64)
        by_text = self.add("Concat", self.add("Shape", embedded, end=2), inner, axis=0)
        for index in range(self._config.num_layers):
            attended = self._attention(states[-1], f"block.{index}.layer.0", by_text, bias)
            states.append(self._feed_forward(attended, f"block.{index}.layer.1"))
        states[-1] = self._normed(states[-1], "final_layer_norm")
        return self.compile([self.add("Reshape", states[n], shape) for n in (upper_layer, -1)])

    def _attention(self, states: str, layer: str, by_text: str, bias: str) -> str:
        rows = self._mixed(self._normed(states, f"{layer}.layer_norm"), self._config.d_model)
        parts = (self.product(rows, f"{layer}.SelfAttention.{part}") for part in "qkv")
        attended = self.add(
            "MultiHeadAttention",
            *(self.add("Reshape", each, by_text) for each in parts),
            *("", "", bias),
            domain=FUSED,
            num_heads=self._config.num_heads,
            scale=1.0,
        )
        change = self.product(self._mixed(attended, self._inner), f"{layer}.SelfAttention.o")
        return self.add("Add", states, change)

    def _feed_forward(self, states: str, layer: str) -> str:
        config, dense = self._config, f"{layer}.DenseReluDense"
        rows = self._mixed(self._normed(states, f"{layer}.layer_norm"), config.d_model)
        operator, domain = _ACTIVATIONS[config.dense_act_fn]
        first = self.product(rows, f"{dense}.wi_0" if config.is_gated_act else f"{dense}.wi")
        hidden = self.add(operator, first, domain=domain)
        if config.is_gated_act:
            hidden = self.add("Mul", hidden, self.product(rows, f"{dense}.wi_1"))
        change = self.product(self._mixed(hidden, config.d_ff), f"{dense}.wo")
        return self.add("Add", states, change)

    def _normed(self, states: str, norm: str) -> str:
        weight, epsilon = self.weight(f"{norm}.weight"), self._config.layer_norm_epsilon
        return self.add("SimplifiedLayerNormalization", states, weight, axis=-1, epsilon=epsilon)

    def _mixed(self, values: str, width: int) -> str:
        mixed = self.add("MatMul", self.reshape(values, -1, self._block), self._mixer)
        return self.reshape(mixed, -1, width)
