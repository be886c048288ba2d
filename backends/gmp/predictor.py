"""From posts to predictions: windows, batches and decoding, whichever network runs them."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

from labeler.backends.batching import map_by_length
from labeler.backends.gmp.architecture import Architecture
from labeler.backends.gmp.batch import Array, Batch, make_batch
from labeler.backends.gmp.decoding import Output, Pointer, decode
from labeler.backends.inputs import ModelInput
from labeler.backends.words import (
    Tokenizer,
    Window,
    covering_words,
    cut_into_windows,
    split_words,
    token_ids,
)
from labeler.core.posts import Span
from labeler.core.predictions import Calibration, PredictedAspect, Prediction
from labeler.core.scheme import SCHEME

_BATCH_WINDOWS = 48
_CAPTION_TOKENS = 24
_CONTEXT_TOKENS = 128

Answers = Sequence[tuple[Window, Output]]


class GmpPredictor(ABC):
    def __init__(self, architecture: Architecture, config: Any, tokenizer: Tokenizer) -> None:
        """`config` is BART's."""
        self.architecture = architecture
        self.config = config
        self.tokenizer = tokenizer
        self.calibration = Calibration(architecture.temperature, architecture.sentiment_bias)

    @abstractmethod
    def read(self, batch: Batch[Array]) -> Pointer:
        """Encode the windows and make their prompts."""

    @property
    def image_encoder(self) -> str | None:
        return self.architecture.image_encoder

    def arrays(self, windows: Sequence[Window]) -> Batch[Array]:
        return make_batch(windows, self.config, self.architecture.image_slots)

    def windows(self, item: ModelInput, spans: Sequence[Span] = ()) -> list[Window]:
        """`spans` are those to be judged."""
        post, design = item.post, self.architecture
        words = split_words(post.text, self.tokenizer)
        given = [covering_words(words, *span) for span in spans]
        is_sentence = design.task.labels_whole_post
        caption = self._tokens(post.caption if design.reads_captions else None, _CAPTION_TOKENS)
        context = self._tokens(item.context, _CONTEXT_TOKENS)
        return [
            replace(
                window,
                caption=caption,
                context=context,
                image_features=item.image_features if design.image_slots else None,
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
            return [*map(_merge, self._answers([*map(self.windows, items)], finds_spans=True))]
        return self.judge(items, [task.spans_to_judge(item.post) for item in items])

    def judge(
        self, items: Sequence[ModelInput], spans: Sequence[Sequence[Span]]
    ) -> list[Prediction]:
        """The sentiments of exactly these spans."""
        answers = self._answers([*map(self.windows, items, spans)], finds_spans=False)
        is_sentence = self.architecture.task.labels_whole_post
        return [*map(_averaged if is_sentence else _judged, spans, answers)]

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


def _merge(answers: Answers) -> Prediction:
    aspects: list[PredictedAspect] = []
    for window, found in answers:
        for first, last, probabilities, confidence in found.aspects:
            start, end = window.words[first].start, window.words[last].end
            if first in window.owned and (not aspects or start >= aspects[-1].end):
                aspects.append(PredictedAspect(start, end, probabilities, confidence))
    return Prediction(tuple(aspects), 1 - math.prod(1 - found.missed for _, found in answers))


def _judged(spans: Sequence[Span], answers: Answers) -> Prediction:
    """The given spans come back as they were given, even those inside a word."""
    pairs = zip(spans, (each for _, found in answers for each in found.aspects), strict=True)
    return Prediction(tuple(PredictedAspect(*span, each.probabilities) for span, each in pairs))


def _averaged(whole: Sequence[Span], answers: Answers) -> Prediction:
    """A post's sentiment is the mean over its windows, weighted by their words."""
    verdicts = [found.aspects[0].probabilities for _, found in answers]
    weights = [len(window.owned) for window, _ in answers]
    mean = {x: fmean([each[x] for each in verdicts], weights) for x in SCHEME.labels if verdicts}
    return Prediction(tuple(PredictedAspect(*span, mean) for span in whole if verdicts))
