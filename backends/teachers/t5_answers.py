"""How likely T5's decoder is to give each of a few answers, in one pass."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor


class AnswerTree:
    """Each answer is followed only until it parts from the others, often after its first token.

    `answers` are token ids, each with its end token. The decoder has a step for each node of the
    tree, which attends to its own ancestors.
    """

    def __init__(self, answers: Sequence[Sequence[int]]) -> None:
        whole = [tuple(each) for each in answers]
        self._answers = [_until_it_parts(each, whole) for each in whole]
        self._nodes = sorted({x[:length] for x in self._answers for length in range(len(x))})

    def decode(self, model: Any, encoded: Tensor, mask: Tensor) -> tuple[Tensor, list[Tensor]]:
        """The answers' log-probabilities, and the first step's states from the embedding up."""
        states = self._states(model.decoder, encoded, mask)
        scores = torch.zeros(len(mask), len(self._answers), device=mask.device)
        for step, node in enumerate(self._nodes):
            depth = len(node)
            nexts = {n: x[depth] for n, x in enumerate(self._answers) if x[:depth] == node}
            tokens = sorted({*nexts.values()})
            logits = states[-1][:, step].float() @ model.lm_head.weight[tokens].float().T
            scores[:, [*nexts]] += logits.log_softmax(1)[:, [*map(tokens.index, nexts.values())]]
        return scores, [each[:, 0] for each in states]

    def _states(self, decoder: Any, encoded: Tensor, mask: Tensor) -> list[Tensor]:
        nodes, start = self._nodes, decoder.config.decoder_start_token_id
        tokens, depths = mask.new_tensor([[(start, *x)[-1], len(x)] for x in nodes]).T
        follows = mask.new_tensor([[x[: len(y)] == y for y in nodes] for x in nodes])
        bias = decoder.block[0].layer[0].SelfAttention.compute_bias(len(nodes), len(nodes))
        bias = bias[..., depths[:, None], depths].masked_fill(follows == 0, -math.inf)
        states = [decoder.embed_tokens(tokens.expand(len(mask), -1))]
        for block in decoder.block:
            own, cross, feed_forward = block.layer
            state = states[-1]
            state = state + _self_attention(own.SelfAttention, own.layer_norm(state), bias)
            normed = cross.layer_norm(state)
            state = state + _cross_attention(cross.EncDecAttention, normed, encoded, mask)
            states.append(feed_forward(state))
        return [*states[:-1], decoder.final_layer_norm(states[-1])]


def _until_it_parts(answer: tuple[int, ...], answers: Sequence[tuple[int, ...]]) -> tuple[int, ...]:
    starts = (answer[:length] for length in range(1, len(answer) + 1))
    return next(x for x in starts if all(y == answer for y in answers if y[: len(x)] == x))


def _self_attention(layer: Any, states: Tensor, bias: Tensor) -> Any:
    if states.shape[1] == 1:  # it has only itself to attend to
        return layer.o(layer.v(states))
    queries, keys, values = (
        part(states).unflatten(2, (layer.n_heads, -1)).transpose(1, 2)
        for part in (layer.q, layer.k, layer.v)
    )
    shares = (queries @ keys.mT + bias).float().softmax(-1).to(values.dtype)
    return layer.o((shares @ values).transpose(1, 2).flatten(2))


def _cross_attention(layer: Any, states: Tensor, encoded: Tensor, mask: Tensor) -> Any:
    """The queries are few. So they are taken to the encoder's states and the result is taken back,
    which is cheaper than projecting each of those states to a key and a value.
    """
    by_head = layer.n_heads, -1
    keys, values = (part.weight.unflatten(0, by_head) for part in (layer.k, layer.v))
    queries = torch.einsum("bshk,hkw->bshw", layer.q(states).unflatten(2, by_head), keys)
    scores = (queries.flatten(1, 2) @ encoded.mT).float()
    shares = scores.masked_fill(mask[:, None] == 0, -math.inf).softmax(-1).to(encoded.dtype)
    attended = torch.einsum("bshw,hkw->bshk", (shares @ encoded).view_as(queries), values)
    return layer.o(attended.flatten(2))
