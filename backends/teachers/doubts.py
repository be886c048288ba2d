"""Doubting labels, by teachers that learnt from all the others."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from labeler.backends.inputs import FeatureCache, Lesson, ModelInput
from labeler.backends.teachers.panel import Teachers
from labeler.backends.teachers.spans import tags_in
from labeler.core.posts import DEV_ONE_IN, Aspect, Post, text_key
from labeler.core.predictions import Prediction
from labeler.core.progress import Progress
from labeler.core.words import word_spans
from labeler.settings import Settings

_FOLDS = 10
_TAGGER_FOLDS = 3  # each is a fine-tuning


class Doubt(NamedTuple):
    post: Post
    probability: float
    """Of the least likely part of its label."""
    instead: Aspect
    """What the teacher makes of that part. In MATE, the word whose marking it doubts."""


def doubts(
    labelled: Sequence[ModelInput], settings: Settings, cache: FeatureCache, progress: Progress
) -> list[Doubt]:
    """The labels that the teachers would not have given, least likely first.

    They judge sentiments or, in MATE, spans. Retweets share a fold, so none vouches for another.
    """
    has_sentiments = settings.labelling.judges_sentiment
    count = _FOLDS if has_sentiments else _TAGGER_FOLDS
    # The hash's remainder has already chosen the role.
    folds = [int(text_key(item.post.text), 16) // DEV_ONE_IN % count for item in labelled]
    found: list[Doubt] = []
    for fold in sorted(set(folds)):
        held = [item for item, own in zip(labelled, folds, strict=True) if own == fold]
        others = [item for item, own in zip(labelled, folds, strict=True) if own != fold]
        teachers = Teachers(settings, cache, others, progress, fine_tunes=True)
        if has_sentiments:
            given = [Lesson.from_label(item, settings.labelling.labels).answer for item in held]
            views = teachers.relabelled(held, given)
            by_post = (_about_sentiments(x.post, y) for x, y in zip(held, views, strict=True))
        else:
            by_post = (_about_spans(lesson) for lesson in teachers.teach(held))
        found += filter(None, (min(each, key=_probability, default=None) for each in by_post))
    return sorted(found, key=_probability)


def _probability(doubt: Doubt) -> float:
    return doubt.probability


def _about_sentiments(post: Post, view: Prediction) -> Iterator[Doubt]:
    for label, judged in zip(post.aspects or (), view.aspects, strict=True):
        if label.sentiment and label.sentiment != judged.sentiment:
            own = Aspect(*label.span, judged.sentiment, label.category)
            yield Doubt(post, judged.probabilities[label.sentiment], own)


def _about_spans(lesson: Lesson) -> Iterator[Doubt]:
    post, words = lesson.item.post, word_spans(lesson.item.post.text)
    tags = tags_in(post.text, post.given_spans)
    beliefs = () if lesson.tags is None else lesson.tags
    for word, tag, belief in zip(words, tags, beliefs, strict=True):
        if belief.argmax() != tag:
            yield Doubt(post, float(belief[tag]), Aspect(*word, None))
