"""From a lesson to what the pointer should write in one window, and how sure it should be."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from labeler.backends.batching import padded
from labeler.backends.gmp.architecture import Architecture
from labeler.backends.gmp.batch import FIRST_LABEL, STOP
from labeler.backends.inputs import Features, Lesson
from labeler.backends.words import Tag, Window, covering_words, tags_of
from labeler.core.predictions import PredictedAspect


@dataclass(frozen=True, slots=True)
class Example:
    window: Window
    written: list[int]
    """`(first word, last word, label)…` as symbols, and STOP if implicit aspects are judged."""
    targets: Features
    """(len(written) + 1, symbols): each step's distribution, times its weight."""
    categories: Features
    """(len(written) + 1, categories, 1 + labels): whether each applies, and with which label."""
    category_weights: Features
    """(len(written) + 1,): 0 at the steps that teach nothing of categories."""


class Answers(NamedTuple):
    """The same for a batch, padded."""

    written: Tensor
    targets: Tensor
    categories: Tensor
    category_weights: Tensor


def example_of(
    lesson: Lesson, window: Window, design: Architecture, sentiment_weight: float = 1
) -> Example:
    task, first_word, count = design.task, design.first_word, len(window.words)
    every = lesson.answer.aspects
    # Each window of a long post has all that is said of the post as a whole.
    spans = _spans_in(window, every) if task.has_spans else {range(count): [*every]}
    if lesson.tags is None:
        tags = np.eye(len(Tag), dtype=np.float32)[tags_of(count, spans)]
    else:
        tags = lesson.tags[window.offset : window.offset + count]
    knows_categories = bool(task.categories) and all(each.categories for each in every)
    judges_implicit = knows_categories and task.finds_spans

    written: list[int] = []
    steps = len(spans) * design.steps_per_aspect + judges_implicit + 1
    targets = np.zeros((steps, first_word + count), np.float32)
    categories = np.zeros((steps, len(task.categories), 1 + len(task.labels)), np.float32)
    category_weights = np.zeros(steps, np.float32)

    def expect_start(after: int) -> None:
        chances = _first_success(tags[after:, Tag.BEGINS])
        targets[len(written), first_word + after :] = chances
        targets[len(written), STOP] = max(0, 1 - float(chances.sum()))

    def expect_verdict(aspects: Sequence[PredictedAspect]) -> None:
        step = len(written)
        for aspect in aspects:
            labels = np.array([aspect.probabilities[each] for each in task.labels])
            targets[step, FIRST_LABEL:][: len(labels)] += sentiment_weight * labels / len(aspects)
            shares = [aspect.categories.get(each, 0) for each in task.categories]
            categories[step] += np.outer(shares, [1, *labels])
        category_weights[step] = knows_categories * lesson.weight

    passed = 0
    for words, aspects in spans.items():
        if task.finds_spans:
            expect_start(passed)
            ends = 1 - np.pad(tags[words.start + 1 :, Tag.INSIDE], (0, 1))
            targets[len(written) + 1, first_word + words.start :] = _first_success(ends)
        written += [first_word + words[0], first_word + words[-1]]
        if design.steps_per_aspect == 3:
            expect_verdict(aspects)
            written.append(FIRST_LABEL + int(targets[len(written), FIRST_LABEL:].argmax()))
        passed = words.stop
    if task.finds_spans:
        expect_start(passed)
    else:
        window = replace(window, given=[*spans])
    if judges_implicit:
        written.append(STOP)
        expect_verdict([each for each in every if each.is_implicit])
    return Example(
        window, written, targets * lesson.weight, categories.clip(max=1), category_weights
    )


def _spans_in(
    window: Window, aspects: Sequence[PredictedAspect]
) -> dict[range, list[PredictedAspect]]:
    """The words of each span, with its aspect for each of its categories."""
    inside: dict[range, list[PredictedAspect]] = {}
    passed = 0
    for aspect in aspects:
        if window.words[0].start <= aspect.start < aspect.end <= window.words[-1].end:
            words = covering_words(window.words, aspect.start, aspect.end)
            if words in inside and inside[words][0].span == aspect.span:
                inside[words].append(aspect)
            # Two aspects inside one word become the same span, which can be written only once.
            elif words and words.start >= passed:
                inside[words], passed = [aspect], words.stop
    return inside


def _first_success(chances: Features) -> Features:
    """The probability that each trial is the first to succeed."""
    first: Features = chances * np.cumprod(np.insert(1 - chances, 0, 1))[:-1]
    return first


def stack_answers(examples: Sequence[Example], device: torch.device) -> Answers:
    def stacked(arrays: Sequence[Features]) -> Tensor:
        whole = np.zeros((len(arrays), *np.max([x.shape for x in arrays], 0)), np.float32)
        for row, array in zip(whole, arrays, strict=True):
            row[tuple(map(slice, array.shape))] = array
        return torch.from_numpy(whole).to(device)

    return Answers(
        padded((x.written for x in examples), device),
        stacked([x.targets for x in examples]),
        stacked([x.categories for x in examples]),
        stacked([x.category_weights for x in examples]),
    )
