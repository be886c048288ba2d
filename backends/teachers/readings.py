"""What T5, or the vision-language model of `teachers.vlm`, makes of each aspect. It is cached."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from labeler.backends.inputs import FeatureCache, Features, ModelInput, Request
from labeler.backends.teachers.regression import Penalties, Regression, split_like
from labeler.backends.teachers.starter import prior, starter_posts
from labeler.backends.teachers.t5 import Question, T5Reader, question_about, question_about_whole
from labeler.backends.vlm import VisionLanguageModel
from labeler.core.posts import Aspect, Post, Span, digest
from labeler.core.progress import Progress
from labeler.core.scheme import SCHEME
from labeler.pictures.decode import picture_digest
from labeler.settings import Settings

_CHUNK = 256
_LOOKS = 16
_OPTIONS = [SCHEME.word(label).capitalize() for label in SCHEME.labels]
_ONE_WORD = " Answer with one word."
_STARTER_PENALTIES = Penalties(weights=0.1)
# The starter set labels aspects. Of whole posts it can show only how often T5 should say neutral.
_WHOLE_POST_PENALTIES = Penalties(weights=1000)


class Readings:
    def __init__(self, settings: Settings, cache: FeatureCache, progress: Progress) -> None:
        self.of_whole_posts = settings.labelling.labels_whole_post
        self._names = settings.teachers
        self._device = settings.model.device
        self._cache = cache
        self._progress = progress

    def rows(
        self, items: Sequence[ModelInput], spans: Sequence[Sequence[Span]], *, keep: bool = False
    ) -> list[Features]:
        """For each item, a row per span: the model's answer, then its states.

        There must be at least one span.
        """
        asked = [(item, span) for item, each in zip(items, spans, strict=True) for span in each]
        return split_like(np.stack(self._read(asked, keep)), spans)

    def prior(self) -> Regression | None:
        """A vision-language model has none, since the starter set has no pictures."""
        if self._names.vlm:
            return None
        return prior(self.prior_name(), len(SCHEME.labels), self.fit_prior, self._cache)

    def prior_name(self) -> str:
        return f"{'posts' if self.of_whole_posts else 'aspects'} {self._names.sentiment}"

    def fit_prior(self) -> Regression:
        posts = starter_posts("both")
        if self.of_whole_posts:
            posts = [each for post in posts[::2] if (each := _labelled_as_a_whole(post))]
        by_post = self.rows([*map(ModelInput, posts)], [post.given_spans for post in posts])
        rows = np.concatenate([*map(contrasted, by_post)])
        penalties = _WHOLE_POST_PENALTIES if self.of_whole_posts else _STARTER_PENALTIES
        untaught = Regression.untaught(rows, len(SCHEME.labels))
        return untaught.fitted(rows, label_numbers(posts), penalties)

    def _read(self, asked: Sequence[tuple[ModelInput, Span]], keep: bool) -> list[Features]:
        vlm = self._names.vlm
        keys, by_key = [], {}
        for item, span in asked:
            question, path = self._question(item, span), item.post.picture_path
            seen = (
                digest(question.text, path and picture_digest(path)) if vlm else digest(*question)
            )
            keys.append(digest(item.post.text) + seen)
            by_key[keys[-1]] = question, path

        def read(missing: Sequence[str]) -> dict[str, Features]:
            new = [by_key[key] for key in missing]
            if vlm:
                rows = self._vlm.read([Request(x.text + _ONE_WORD, y) for x, y in new], _OPTIONS)
            else:
                rows = self._t5.read([question for question, _ in new])
            return dict(zip(missing, rows, strict=True))

        ordered = sorted(by_key, key=lambda key: len(by_key[key][0].text))
        name, size = (vlm, _LOOKS) if vlm else (self._names.sentiment, _CHUNK)
        activity = "Judging sentiments"
        known = self._cache(name, ordered, read, size, activity, self._progress, keep=keep)
        return [known[key] for key in keys]

    def _question(self, item: ModelInput, span: Span) -> Question:
        if self.of_whole_posts:
            return question_about_whole(item.post.text, item.context)
        return question_about(item.post.text, span, item.context)

    @cached_property
    def _t5(self) -> T5Reader:
        return T5Reader(self._names.sentiment, self._device)

    @cached_property
    def _vlm(self) -> VisionLanguageModel:
        return VisionLanguageModel(self._names.vlm, "teachers.vlm", self._device)


def contrasted(rows: Features) -> Features:
    """Double what sets a post's aspects apart: T5 gives them all the mood of the whole post."""
    return 2 * rows - rows.mean(0) if len(rows) > 1 else rows


def label_numbers(posts: Sequence[Post]) -> list[int]:
    """Each aspect's place in the scheme's labels."""
    aspects = (aspect for post in posts for aspect in post.aspects or ())
    return [SCHEME.labels.index(each.sentiment) for each in aspects if each.sentiment]


def _labelled_as_a_whole(post: Post) -> Post | None:
    """None unless all its aspects have the same sentiment."""
    sentiments = {aspect.sentiment for aspect in post.aspects or ()}
    if len(sentiments) != 1:
        return None
    return replace(post, aspects=(Aspect(*post.whole_span, *sentiments),))
