"""A frozen, instruction-tuned T5 is asked about an aspect, and its states are kept.

A reading depends on no label, so it is computed once and serves every later retrain.
"""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from transformers import AutoConfig, AutoTokenizer, T5ForConditionalGeneration

from labeler.backends.batching import map_by_length
from labeler.backends.inputs import Features
from labeler.backends.runtime import compute_dtype, loading, pick_device, pretrained
from labeler.backends.teachers.fast_t5 import Int8Encoder, can_quantise, first_step
from labeler.backends.words import token_ids
from labeler.core.posts import Span
from labeler.core.scheme import SCHEME

_QUESTION = '\nIs the sentiment toward "{}" negative, neutral or positive?'
_WHOLE_QUESTION = "\nIs the sentiment of this text negative, neutral or positive?"
_ANSWERS = [SCHEME.word(label) for label in SCHEME.labels]
_NEARBY_CHARACTERS = 300
_WHOLE_CHARACTERS = 1000
_ASPECT_CHARACTERS = 100
_CONTEXT_CHARACTERS = 600
_BATCH_QUESTIONS = 32

_LINK = re.compile(r"https?://\S+")
_NEEDLESS_SPACE = re.compile(r"(?<=[#@]) | (?=[,.!?:])")


class Question(NamedTuple):
    text: str
    aspect: Span
    """Where the aspect is in `text`."""


def question_about(text: str, span: Span, context: str = "") -> Question:
    opening = max(0, span.start - _NEARBY_CHARACTERS)
    end = min(span.end, span.start + _ASPECT_CHARACTERS)
    before, through, whole = (
        _tidy(text[opening:stop]) for stop in (span.start, end, end + _NEARBY_CHARACTERS)
    )
    asked = _QUESTION.format(_tidy(text[span.start : end]))
    return Question(whole + _background(context) + asked, Span(len(before), len(through)))


def question_about_whole(text: str, context: str = "") -> Question:
    opening = _tidy(text[:_WHOLE_CHARACTERS])
    return Question(opening + _background(context) + _WHOLE_QUESTION, Span(0, len(opening)))


def _background(context: str) -> str:
    return f"\nBackground: {_tidy(context[:_CONTEXT_CHARACTERS])}" if context else ""


def _tidy(text: str) -> str:
    """Links and the spaces of tokenised text cost T5 many tokens and tell it nothing."""
    return _NEEDLESS_SPACE.sub("", " ".join(_LINK.sub("", text).split()))


class T5Reader:
    def __init__(self, name: str, device: str) -> None:
        self._device = pick_device(device)
        dtype = compute_dtype(self._device)
        with loading(name, "Check the setting teachers.sentiment and the connection.") as source:
            if AutoConfig.from_pretrained(source, trust_remote_code=False).model_type != "t5":
                raise ValueError("it is not a T5 model")
            self._tokenizer = AutoTokenizer.from_pretrained(source, trust_remote_code=False)
            model = pretrained(T5ForConditionalGeneration, source, dtype=dtype)
        self._model = nn.Module.to(model, self._device, dtype)
        for layer in self._model.modules():
            if type(getattr(layer, "act", None)).__name__ == "NewGELUActivation":
                layer.act = nn.GELU("tanh")  # the same function, in one pass over memory for eight
        self._answers = [each[0] for each in token_ids(_ANSWERS, self._tokenizer)]
        self._upper_layer = (self._model.config.num_layers + 1) * 3 // 4
        self._encode: Callable[[Tensor, Tensor], Sequence[Tensor]] = self._encode_in_torch
        if self._device.type == "cpu" and dtype is torch.float32 and can_quantise(model.config):
            self._encode = Int8Encoder(model.encoder, self._upper_layer)

    def _encode_in_torch(self, tokens: Tensor, mask: Tensor) -> Sequence[Tensor]:
        states = self._model.encoder(tokens, mask, output_hidden_states=True).hidden_states
        return states[self._upper_layer], states[-1]

    def read(self, questions: Sequence[Question]) -> list[Features]:
        """For each question: the three answers' logits, then four states of the model's width."""
        lengths = map(len, self._tokenizer([each.text for each in questions])["input_ids"])
        length_of = dict(zip(questions, lengths, strict=True))
        return map_by_length(self._read, questions, _BATCH_QUESTIONS, length_of.__getitem__)

    @torch.inference_mode()
    def _read(self, questions: list[Question]) -> Features:
        batch = self._tokenizer(
            [each.text for each in questions],
            padding=True,
            padding_side="right",
            return_tensors="pt",
            return_offsets_mapping=True,
            split_special_tokens=True,
        ).to(self._device)
        mask = batch["attention_mask"]
        upper, last = self._encode(batch["input_ids"], mask)
        decoded = first_step(self._model.decoder, last, mask)

        starts, ends = torch.tensor([x.aspect for x in questions], device=self._device).T[..., None]
        in_aspect = (batch["offset_mapping"][..., 1] > starts) & (
            batch["offset_mapping"][..., 0] < ends
        )
        # Middle layers know more of the aspect than the last, which has settled on one word.
        states = [decoded[(len(decoded) - 1) * quarter // 4].float() for quarter in (2, 3, 4)]
        logits = states[-1] @ self._model.lm_head.weight[self._answers].float().T
        states.append((upper.float() * in_aspect[..., None]).sum(1))
        unit = [nn.functional.normalize(each) for each in states]
        rows: Features = torch.cat([logits - logits.mean(1, keepdim=True), *unit], 1).cpu().numpy()
        return rows
