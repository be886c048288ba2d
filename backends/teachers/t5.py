"""A frozen, instruction-tuned T5 is asked about an aspect, and its states are kept.

A reading depends on no label, so it is computed once and serves every later retrain.
"""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn
from transformers import AutoTokenizer, T5ForConditionalGeneration

from labeler.backends.batching import map_by_length
from labeler.backends.inputs import Features
from labeler.backends.runtime import compute_dtype, loading, pick_device, pretrained
from labeler.backends.teachers.fast_t5 import Int8Encoder, can_quantise
from labeler.backends.teachers.questions import Question
from labeler.backends.teachers.t5_answers import AnswerTree

REMEDY = "Check the setting teachers.sentiment and the connection."
_BATCH_QUESTIONS = 32


class T5Reader:
    def __init__(self, name: str, device: str, answers: Sequence[str]) -> None:
        self._device = pick_device(device)
        dtype = compute_dtype(self._device)
        with loading(name, REMEDY) as source:
            self._tokenizer = AutoTokenizer.from_pretrained(source, trust_remote_code=False)
            model = pretrained(T5ForConditionalGeneration, source, dtype=dtype)
        self._model = nn.Module.to(model, self._device, dtype)
        for layer in self._model.modules():
            if type(getattr(layer, "act", None)).__name__ == "NewGELUActivation":
                layer.act = nn.GELU("tanh")  # the same function, in one pass over memory for eight
        spelt = self._tokenizer([*answers], add_special_tokens=False, split_special_tokens=True)
        self._answers = AnswerTree([[*x, model.config.eos_token_id] for x in spelt["input_ids"]])
        self._upper_layer = (self._model.config.num_layers + 1) * 3 // 4
        self._encode: Callable[[Tensor, Tensor], Sequence[Tensor]] = self._encode_in_torch
        if self._device.type == "cpu" and dtype is torch.float32 and can_quantise(model.config):
            self._encode = Int8Encoder(model.encoder, self._upper_layer)

    def _encode_in_torch(self, tokens: Tensor, mask: Tensor) -> Sequence[Tensor]:
        states = self._model.encoder(tokens, mask, output_hidden_states=True).hidden_states
        return states[self._upper_layer], states[-1]

    def read(self, questions: Sequence[Question]) -> list[Features]:
        """For each question: the answers' logits, then four states of the model's width."""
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
        logits, decoded = self._answers.decode(self._model, last, mask)

        starts, ends = torch.tensor([x.aspect for x in questions], device=self._device).T[..., None]
        in_aspect = (batch["offset_mapping"][..., 1] > starts) & (
            batch["offset_mapping"][..., 0] < ends
        )
        # Middle layers know more of the aspect than the last, which has settled on one word.
        states = [decoded[(len(decoded) - 1) * quarter // 4].float() for quarter in (2, 3, 4)]
        states.append((upper.float() * in_aspect[..., None]).sum(1))
        unit = [nn.functional.normalize(each) for each in states]
        rows: Features = torch.cat([logits - logits.mean(1, keepdim=True), *unit], 1).cpu().numpy()
        return rows
