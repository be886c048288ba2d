"""BERT and its kin compute what BART's encoder does, so the same ONNX graph serves them all."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from labeler.backends.gmp.batch import Array

UNUSED_POSITIONS = 2
"""BART's table of positions starts with so many rows that nothing reads."""
ACTIVATIONS = {
    "gelu": "BiasGelu",
    "gelu_new": "FastGelu",
    "gelu_pytorch_tanh": "FastGelu",
    "relu": "Relu",
}
"""Each one's ONNX operator."""

_BERTS = ("bert", "distilbert", "electra")
_ROBERTAS = ("roberta", "xlm-roberta", "camembert")
_BART_NAMES = {
    r"embeddings\.LayerNorm": "layernorm_embedding",
    r"(encoder|transformer)\.layer\.": "layers.",
    r"attention\.(self\.query|q_lin)": "self_attn.q_proj",
    r"attention\.(self\.key|k_lin)": "self_attn.k_proj",
    r"attention\.(self\.value|v_lin)": "self_attn.v_proj",
    r"attention\.(output\.dense|out_lin)": "self_attn.out_proj",
    r"attention\.output\.LayerNorm|sa_layer_norm": "self_attn_layer_norm",
    r"intermediate\.dense|ffn\.lin1": "fc1",
    r"output\.dense|ffn\.lin2": "fc2",
    r"output\.LayerNorm|output_layer_norm": "final_layer_norm",
}
_ENCODER = "bart.encoder."


def other_encoder(config: Any) -> dict[str, Any]:
    """The configuration of the encoder that stands in BART's place. Empty if none does."""
    return getattr(config, "other_encoder", {})


def activation_of(config: Any, stack: str) -> str:
    other = other_encoder(config) if stack == "encoder" else {}
    return str(other.get("hidden_act") or other.get("activation") or config.activation_function)


def norm_epsilon_of(config: Any, stack: str) -> float:
    other = other_encoder(config) if stack == "encoder" else {}
    return float(other.get("layer_norm_eps", 1e-12)) if other else 1e-5


def has_graph(config: Any) -> bool:
    """Encoders that work otherwise, such as by relative positions, are served by torch."""
    other = other_encoder(config)
    is_plain = not other or (
        other["model_type"] in _BERTS + _ROBERTAS and not other.get("is_decoder")
    )
    return is_plain and activation_of(config, "encoder") in ACTIVATIONS


def named_as_bart(weights: Mapping[str, Array], config: Any) -> Mapping[str, Array]:
    if not (other := other_encoder(config)):
        return weights
    named = {}
    for name, weight in weights.items():
        for theirs, ours in _BART_NAMES.items() if name.startswith(_ENCODER) else ():
            name = re.sub(theirs, ours, name)
        named[name] = weight
    first = other["pad_token_id"] + 1 if other["model_type"] in _ROBERTAS else 0
    table = weights[f"{_ENCODER}embeddings.position_embeddings.weight"][first:].astype(np.float32)
    if (types := weights.get(f"{_ENCODER}embeddings.token_type_embeddings.weight")) is not None:
        table += types[0]  # every token is of the first type
    return named | {
        f"{_ENCODER}embed_positions.weight": np.pad(table, ((UNUSED_POSITIONS, 0), (0, 0)))
    }
