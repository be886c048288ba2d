"""From posts to predictions: windows, batches and decoding, whichever network runs them."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from labeler.backends.batching import map_by_length
from labeler.backends.gmp.architecture import Architecture
from labeler.backends.gmp.batch import Array, Batch, make_batch
from labeler.backends.gmp.decoding import Output, Pointer, decode
from labeler.backends.gmp.translation import translated
from labeler.backends.gmp.verdicts import Verdict, aspects_of, chance_of_more, mean_verdict
from labeler.backends.inputs import ModelInput
from labeler.backends.words import (
    Tokenizer,
    Window,
    covering_words,
    cut_into_windows,
    split_words,
    token_ids,
)
from labeler.core.posts import IMPLICIT, Span
from labeler.core.predictions import Calibration, PredictedAspect, Prediction
from labeler.core.tasks import Task

_BATCH_WINDOWS = 48
_CAPTION_TOKENS = 24
_CONTEXT_TOKENS = 128

Answers = Sequence[tuple[Window, Output]]


class GmpPredictor(ABC):
    def __init__(self, architecture: Architecture, config: Any, tokenizer: Tokenizer) -> None:
        """`config` is the backbone's, in BART's terms."""
        self.architecture = architecture
        self.config = config
        self.tokenizer = tokenizer
        self.calibration = Calibration(architecture.temperature, architecture.sentiment_bias)
        self.answers_for = architecture.task
        """In whose scheme it answers. It may be set to any task for which it is no `misfit`."""

    @abstractmethod
    def read(self, batch: Batch[Array]) -> Pointer:
        """Encode the windows and make their prompts."""

    @property
    def image_encoder(self) -> str | None:
        return self.architecture.image_encoder if self.architecture.picture_weight else None

    def arrays(self, windows: Sequence[Window]) -> Batch[Array]:
        return make_batch(windows, self.config, self.architecture)

    def windows(self, item: ModelInput, spans: Sequence[Span] = ()) -> list[Window]:
        """`spans` are those to be judged."""
        post, design = item.post, self.architecture
        words = split_words(post.text, self.tokenizer)
        given = [covering_words(words, *span) for span in spans]
        is_sentence = not design.task.has_spans
        picture = item.image_features if design.image_slots and design.picture_weight else None
        caption = self._tokens(post.caption if design.reads_captions else None, _CAPTION_TOKENS)
        context = self._tokens(item.context, _CONTEXT_TOKENS)
        return [
            replace(
                window,
                caption=caption,
                context=context,
                image_features=picture,
                given=[range(len(window.words))] if is_sentence else _owned(window, given),
            )
            for window in cut_into_windows(words)
        ]

    def _tokens(self, text: str | None, most: int) -> Sequence[int]:
        return token_ids([text], self.tokenizer)[0][:most] if text else ()

    def predict(self, items: Sequence[ModelInput]) -> list[Prediction]:
        """One prediction per item, in order."""
        task = self.architecture.task
        if task.finds_spans:
            answers = self._answers([*map(self.windows, items)], finds_spans=True)
            return self._translated(_merged(each, task) for each in answers)
        return self.judge(items, [task.spans_to_judge(item.post) for item in items])

    def judge(
        self, items: Sequence[ModelInput], spans: Sequence[Sequence[Span]]
    ) -> list[Prediction]:
        """The labels and categories of exactly these spans, or of a sentence project's posts."""
        answers = self._answers([*map(self.windows, items, spans, strict=True)], finds_spans=False)
        task = self.architecture.task
        joined = _judged if task.has_spans else _whole
        return self._translated(joined(*each, task) for each in zip(spans, answers, strict=True))

    def _translated(self, predictions: Iterable[Prediction]) -> list[Prediction]:
        own, wanted = self.architecture.task, self.answers_for
        if (own.labels, own.categories) == (wanted.labels, wanted.categories):
            return [*predictions]
        return [translated(each, wanted) for each in predictions]

    def _answers(self, by_post: Sequence[Sequence[Window]], *, finds_spans: bool) -> list[Answers]:
        def run(group: Sequence[Window]) -> list[Output]:
            batch = self.arrays(group)
            asked = self.read(batch), batch.given, self.architecture, self.calibration
            return decode(*asked, finds_spans=finds_spans)

        every = [window for windows in by_post for window in windows]
        answers = iter(map_by_length(run, every, _BATCH_WINDOWS, lambda window: window.size))
        return [[(window, next(answers)) for window in windows] for windows in by_post]


def _owned(window: Window, aspects: Sequence[range]) -> list[range]:
    """The aspects that start among the window's own words, cut off at its end."""
    return [
        range(words.start - window.offset, min(words.stop - window.offset, len(window.words)))
        for words in aspects
        if words.start - window.offset in window.owned
    ]


def _merged(answers: Answers, task: Task) -> Prediction:
    aspects: list[PredictedAspect] = []
    for window, found in answers:
        for first, last, verdict, confidence in found.aspects:
            span = Span(window.words[first].start, window.words[last].end)
            if first in window.owned and (not aspects or span.start >= aspects[-1].end):
                aspects += aspects_of(span, verdict, task, confidence)
    rest = _of_post([(x, y.implicit) for x, y in answers if y.implicit], IMPLICIT, task)
    none_missed = math.prod(1 - found.missed for _, found in answers) * (1 - rest.missed)
    return Prediction((*aspects, *rest.aspects), 1 - none_missed)


def _judged(spans: Sequence[Span], answers: Answers, task: Task) -> Prediction:
    """The given spans come back as they were given, even those inside a word."""
    pairs = zip(spans, (each for _, found in answers for each in found.aspects), strict=True)
    return Prediction(
        tuple(x for span, each in pairs for x in aspects_of(span, each.verdict, task))
    )


def _whole(spans: Sequence[Span], answers: Answers, task: Task) -> Prediction:
    verdicts = [(window, found.aspects[0].verdict) for window, found in answers]
    for span in (IMPLICIT,) if task.has_implicit else spans:
        return _of_post(verdicts, span, task)
    return Prediction(())


def _of_post(verdicts: Sequence[tuple[Window, Verdict]], span: Span, task: Task) -> Prediction:
    """What is said of a post as a whole is the mean over its windows, weighted by their words."""
    if not verdicts:
        return Prediction(())
    mean = mean_verdict([x for _, x in verdicts], [len(window.owned) for window, _ in verdicts])
    aspects = aspects_of(span, mean, task)
    return Prediction(tuple(aspects), chance_of_more(mean, aspects))
