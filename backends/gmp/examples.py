"""From a lesson to what the pointer should write in one window, and how sure it should be."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from labeler.backends.batching import padded
from labeler.backends.gmp.batch import FIRST_SENTIMENT, FIRST_WORD, STOP
from labeler.backends.inputs import Features, Lesson
from labeler.backends.words import Tag, Window, covering_words, tags_of
from labeler.core.predictions import PredictedAspect
from labeler.core.scheme import SCHEME
from labeler.core.tasks import Task


@dataclass(frozen=True, slots=True)
class Example:
    window: Window
    written: list[int]
    """`(first word, last word, sentiment)…` as symbols."""
    targets: Features
    """(len(written) + 1, symbols): each step's distribution, times its weight."""


def example_of(lesson: Lesson, window: Window, task: Task, sentiment_weight: float = 1) -> Example:
    count = len(window.words)
    if task.labels_whole_post:  # each window of a long post has the post's sentiment
        aspects = [(range(count), aspect) for aspect in lesson.answer.aspects]
    else:
        aspects = _aspects_in(window, lesson.answer.aspects)
    if lesson.tags is None:
        tags = np.eye(len(Tag), dtype=np.float32)[tags_of(count, (x for x, _ in aspects))]
    else:
        tags = lesson.tags[window.offset : window.offset + count]

    written: list[int] = []
    targets = np.zeros(
        (len(aspects) * (2 + task.judges_sentiment) + 1, FIRST_WORD + count), np.float32
    )

    def expect_start(after: int) -> None:
        chances = _first_success(tags[after:, Tag.BEGINS])
        targets[len(written), FIRST_WORD + after :] = chances
        targets[len(written), STOP] = max(0, 1 - chances.sum())

    passed = 0
    for words, aspect in aspects:
        if task.finds_spans:
            expect_start(passed)
            ends = np.append(1 - tags[words.start + 1 :, Tag.INSIDE], 1)
            targets[len(written) + 1, FIRST_WORD + words.start :] = _first_success(ends)
        written += [FIRST_WORD + words[0], FIRST_WORD + words[-1]]
        if task.judges_sentiment:
            wanted = [sentiment_weight * aspect.probabilities[each] for each in SCHEME.labels]
            targets[len(written), FIRST_SENTIMENT:FIRST_WORD] = wanted
            written.append(FIRST_SENTIMENT + int(np.argmax(wanted)))
        passed = words.stop
    if task.finds_spans:
        expect_start(passed)
    else:
        window = replace(window, given=[words for words, _ in aspects])
    return Example(window, written, targets * lesson.weight)


def _aspects_in(
    window: Window, aspects: Sequence[PredictedAspect]
) -> list[tuple[range, PredictedAspect]]:
    inside: list[tuple[range, PredictedAspect]] = []
    for aspect in aspects:
        if window.words[0].start <= aspect.start and aspect.end <= window.words[-1].end:
            words = covering_words(window.words, aspect.start, aspect.end)
            # Two aspects inside one word become the same span, which can be written only once.
            if words and (not inside or words.start >= inside[-1][0].stop):
                inside.append((words, aspect))
    return inside


def _first_success(chances: Features) -> Features:
    """The probability that each trial is the first to succeed."""
    first: Features = chances * np.append(1, np.cumprod(1 - chances))[:-1]
    return first


def stack_answers(examples: Sequence[Example], device: torch.device) -> tuple[Tensor, Tensor]:
    """`written` as (windows, steps), and `targets` as (windows, steps + 1, symbols)."""
    targets = np.zeros((len(examples), *np.max([x.targets.shape for x in examples], 0)), np.float32)
    for row, example in zip(targets, examples, strict=True):
        row[: len(example.targets), : example.targets.shape[1]] = example.targets
    return padded((x.written for x in examples), device), torch.from_numpy(targets).to(device)
