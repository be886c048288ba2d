"""A local vision-language model: it writes captions and contexts, and chooses among options."""

import re
from collections.abc import Callable, Iterable, Sequence
from string import ascii_uppercase
from typing import Any

import torch
from torch import nn
from transformers import AutoModelForImageTextToText, AutoProcessor, NoRepeatNGramLogitsProcessor

from labeler.backends.inputs import Features, Request
from labeler.backends.runtime import compute_dtype, loading, pick_device, pretrained
from labeler.core.errors import LabelerError
from labeler.pictures.decode import open_picture

CAPTION_REQUEST = "Say in one short sentence what this picture shows."
CAPTION_TOKENS = 24
_REPEATED_TOKENS = 5  # small models fall into loops


class VisionLanguageModel:
    def __init__(self, name: str, setting: str, device: str) -> None:
        self._device = pick_device(device)
        self._setting = setting
        with loading(name, f"Check the setting {setting} and the connection.") as source:
            # Cutting a picture into tiles costs ten times as much, for detail that no caption has.
            self._processor = AutoProcessor.from_pretrained(
                source, trust_remote_code=False, do_image_splitting=False, padding_side="left"
            )
            model = pretrained(
                AutoModelForImageTextToText, source, dtype=compute_dtype(self._device)
            )
            self._chat("", False)  # a model without a chat template fails here
        self._model = model.to(self._device)
        pictures = self._processor.image_processor
        if hasattr(pictures, "max_image_size"):  # SmolVLM would first enlarge it, for tiling
            pictures.size = pictures.max_image_size
        controls = map(re.escape, self._processor.tokenizer.get_added_vocab())
        self._control_token = re.compile("|".join(controls))

    def write(self, requests: Sequence[Request], max_tokens: int) -> list[str]:
        def generate(batch: Any) -> list[str]:
            written = self._model.generate(
                **batch,
                max_new_tokens=max_tokens,
                do_sample=False,
                logits_processor=[_NoLoops(batch["input_ids"].shape[1])],
            )
            new = written[:, batch["input_ids"].shape[1] :]
            return list(self._processor.batch_decode(new, skip_special_tokens=True))

        return self._run(generate, requests)

    def caption(self, paths: Sequence[str]) -> list[str]:
        """A file that is no picture gets an empty one."""
        readable = [path for path in paths if open_picture(path, 64)]
        texts = self.write([Request(CAPTION_REQUEST, path) for path in readable], CAPTION_TOKENS)
        by_path = dict(zip(readable, texts, strict=True))
        return [by_path.get(path, "") for path in paths]

    def read(self, requests: Sequence[Request], options: Sequence[str]) -> list[Features]:
        """Each option's log-likelihood as the answer (WisdoM, A.4), then the model's last state.

        The likelihoods are centred. An option of several tokens counts by its first, and if two
        start alike the model is asked for a letter.
        """
        firsts, order = self._first_tokens(options), " Answer with one word."
        if len({*firsts}) < len(options):
            letters = ascii_uppercase[: len(options)]
            listed = "".join(f"\n{x}. {y}" for x, y in zip(letters, options, strict=True))
            firsts, order = self._first_tokens(letters), f"{listed}\nAnswer with the letter."
        if len({*firsts}) < len(options):
            raise LabelerError(
                f"Setting {self._setting}: the model starts {', '.join(options)} with the same "
                "token, so it cannot be asked to choose. Name another."
            )

        def answer(batch: Any) -> Features:
            positions = (batch["attention_mask"].cumsum(1) - 1).clamp(min=0)
            output = self._model.base_model(**batch, position_ids=positions, use_cache=False)
            state = output.last_hidden_state[:, -1].float()
            logits = state @ self._model.get_output_embeddings().weight[firsts].float().T
            parts = [logits - logits.mean(1, keepdim=True), nn.functional.normalize(state)]
            rows: Features = torch.cat(parts, 1).cpu().numpy()
            return rows

        return self._run(answer, [Request(prompt + order, path) for prompt, path in requests])

    def _first_tokens(self, answers: Iterable[str]) -> list[int]:
        space = "" if self._chat("", False)[-1].isspace() else " "
        encode = self._processor.tokenizer.encode
        return [encode(space + each, add_special_tokens=False)[0] for each in answers]

    @torch.inference_mode()
    def _run[T](self, run: Callable[[Any], Iterable[T]], requests: Sequence[Request]) -> list[T]:
        """A processor takes a batch with pictures or one without, so the two kinds go apart."""
        results: dict[int, T] = {}
        pictures = [open_picture(path) if path else None for _, path in requests]
        for pictured in (True, False):
            group = {n: x for n, x in enumerate(requests) if (pictures[n] is not None) == pictured}
            if group:
                batch = self._processor(
                    text=[self._chat(self._as_text(x.prompt), pictured) for x in group.values()],
                    images=[[pictures[index]] for index in group] if pictured else None,
                    padding=True,
                    return_tensors="pt",
                ).to(self._device, self._model.dtype)
                results.update(zip(group, run(batch), strict=True))
        return [results[index] for index in range(len(requests))]

    def _as_text(self, prompt: str) -> str:
        """A post's `<image>` or end-of-turn marker is broken up, so that it stays text."""
        return self._control_token.sub(lambda match: " ".join(match[0]), prompt)

    def _chat(self, prompt: str, pictured: bool) -> str:
        content = [{"type": "image"}] * pictured
        message = {"role": "user", "content": [*content, {"type": "text", "text": prompt}]}
        return str(self._processor.apply_chat_template([message], add_generation_prompt=True))


class _NoLoops:
    """Forbids repeating a phrase of the answer. The stock processor also bans quoting the post."""

    def __init__(self, prompt_length: int) -> None:
        self._prompt_length = prompt_length
        self._ban = NoRepeatNGramLogitsProcessor(_REPEATED_TOKENS)

    def __call__(self, tokens: Any, scores: Any) -> Any:
        return self._ban(tokens[:, self._prompt_length :], scores)
