"""What the rest of labeler may ask of a model, and what the panel may ask of a teacher."""

from collections.abc import Sequence
from typing import Protocol

from labeler.backends.inputs import Features, ModelInput, Target
from labeler.core.posts import Span
from labeler.core.predictions import Prediction


class Predictor(Protocol):
    """GMP, or the panel of teachers."""

    @property
    def image_encoder(self) -> str | None:
        """The model whose features it wants with each picture."""

    def predict(self, items: Sequence[ModelInput]) -> list[Prediction]:
        """One prediction per item, in order."""

    def judge(
        self, items: Sequence[ModelInput], spans: Sequence[Sequence[Span]]
    ) -> list[Prediction]:
        """The labels and categories of exactly these spans, or of a sentence project's posts."""


class Teacher(Protocol):
    def fit(self, labelled: Sequence[ModelInput]) -> None:
        """Take the user's labels in place of any earlier ones.

        The work may wait until the first question needs it.
        """


class SpanTeacher(Teacher, Protocol):
    def tags(self, items: Sequence[ModelInput]) -> list[Features]:
        """For each item, (words, 3): the probability of each `Tag` at each of `word_spans`."""


class LabelTeacher(Teacher, Protocol):
    def verdicts(
        self, items: Sequence[ModelInput], targets: Sequence[Sequence[Target]]
    ) -> list[Features]:
        """For each item, (targets, labels): the probability of each label for each target."""
