"""A vision-language model in T5's place: it is asked about an aspect, and sees the picture too."""

from collections.abc import Sequence
from typing import NamedTuple

from labeler.backends.inputs import Features, Request
from labeler.backends.teachers.t5 import Question
from labeler.backends.vlm import VisionLanguageModel
from labeler.core.scheme import SCHEME

_OPTIONS = [SCHEME.words[label].capitalize() for label in SCHEME.labels]
_INSTRUCTION = " Answer with one word."


class PictureQuestion(NamedTuple):
    question: Question
    picture_path: str | None


class VlmReader:
    def __init__(self, name: str, device: str) -> None:
        self._model = VisionLanguageModel(name, "teachers.vlm", device)

    def read(self, asked: Sequence[PictureQuestion]) -> list[Features]:
        """For each question: the three answers' logits, then the model's last state."""
        requests = [Request(question.text + _INSTRUCTION, path) for question, path in asked]
        return self._model.read(requests, _OPTIONS)
