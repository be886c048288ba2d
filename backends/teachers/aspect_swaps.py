"""More lessons from the same pool: posts with other posts' aspects in place of their own.

GMP then has to find aspects by their surroundings, not by remembering names. It suits only MATE,
since a sentiment does not survive the swap.
"""

import random
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from labeler.backends.inputs import Features, Lesson, ModelInput
from labeler.backends.words import covering_words
from labeler.core.predictions import Prediction
from labeler.core.words import word_spans

_SURE = 0.8
_SWAPPED_SHARE = 0.7


def with_aspects_swapped(lessons: Sequence[Lesson], seed: int) -> list[Lesson]:
    shuffler = random.Random(seed)
    tagged = [(lesson, lesson.tags) for lesson in lessons if lesson.tags is not None]
    sure: dict[str, Features] = {}
    for lesson, tags in tagged:
        text = lesson.item.post.text
        words = word_spans(text)
        for aspect in (each for each in lesson.answer.aspects if each.confidence >= _SURE):
            sure[text[slice(*aspect.span)]] = tags[covering_words(words, *aspect.span)]
    names = [*sure.items()]
    return [_swapped(lesson, tags, names, shuffler) for lesson, tags in tagged]


def _swapped(
    lesson: Lesson, tags: Features, names: Sequence[tuple[str, Features]], shuffler: random.Random
) -> Lesson:
    old = lesson.item.post.text
    words = word_spans(old)
    text, parts, aspects = "", [], []
    copied = copied_words = 0
    for aspect in lesson.answer.aspects:
        covered = covering_words(words, *aspect.span)
        name, name_tags = old[slice(*aspect.span)], tags[covered]
        text += old[copied : aspect.start]
        is_handle = text.rstrip().endswith(("#", "@"))
        if aspect.confidence >= _SURE and not is_handle and shuffler.random() < _SWAPPED_SHARE:
            name, name_tags = shuffler.choice(names)
        aspects.append(replace(aspect, start=len(text), end=len(text) + len(name)))
        text += name
        parts += [tags[copied_words : covered.start], name_tags]
        copied, copied_words = aspect.end, covered.stop
    text += old[copied:]
    new_tags = np.concatenate([*parts, tags[copied_words:]])
    if len(new_tags) != len(word_spans(text)):  # a name ran into the word beside it
        return lesson
    item = ModelInput(replace(lesson.item.post, text=text))
    return Lesson(item, Prediction(tuple(aspects)), new_tags, lesson.weight)
