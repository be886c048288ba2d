"""The label teacher: a regression on the readings, from the starter set and then the labels."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch.nn import functional

from labeler.backends.inputs import Features, ModelInput
from labeler.backends.teachers.readings import Readings, contrasted, label_numbers
from labeler.backends.teachers.regression import Penalties, Regression, split_like
from labeler.core.posts import Post, Span
from labeler.core.scheme import SCHEME

MOST_LABELS = 2500
_PENALTIES = Penalties(weights=0.25, bias=2)
_WHOLE_POST_PENALTIES = Penalties(weights=0.03)  # chosen on MSED's dev posts
_PICTURE_WEIGHT = 2.0  # against the states, which together have unit variance


class _Fit(NamedTuple):
    regression: Regression
    usual_picture: Features | None = None


class SentimentTeacher:
    """In a sentence project it also weighs the image features."""

    def __init__(self, readings: Readings) -> None:
        self._readings = readings
        self.fit(())

    def fit(self, labelled: Sequence[ModelInput]) -> None:
        self._labelled = [item for item in labelled[:MOST_LABELS] if judged_spans(item.post)]
        self._fit: _Fit | None = None

    def verdicts(
        self, items: Sequence[ModelInput], spans: Sequence[Sequence[Span]]
    ) -> list[Features]:
        if not any(spans):
            return [np.empty((0, len(SCHEME.labels)), np.float32) for _ in items]
        rows = np.concatenate([*map(contrasted, self._readings.rows(items, spans))])
        if self._fit is None:
            self._fit = self._learn(rows)
        regression, usual_picture = self._fit
        return split_like(regression.chances(_with_pictures(rows, items, usual_picture)), spans)

    def _learn(self, any_rows: Features) -> _Fit:
        items, prior = self._labelled, self._readings.prior()
        if not items:
            return _Fit(prior or Regression.untaught(any_rows, len(SCHEME.labels)))
        posts = [item.post for item in items]
        by_post = self._readings.rows(items, [*map(judged_spans, posts)], keep=True)
        rows = np.concatenate([*map(contrasted, by_post)])
        start = prior or Regression.untaught(rows, len(SCHEME.labels))
        penalties, usual = _PENALTIES, None
        if self._readings.of_whole_posts:
            penalties = _WHOLE_POST_PENALTIES
            if pictures := [x.image_features for x in items if x.image_features is not None]:
                usual = np.mean(pictures, 0)
        rows = _with_pictures(rows, items, usual)
        return _Fit(start.fitted(rows, label_numbers(posts), penalties), usual)


def judged_spans(post: Post) -> list[Span]:
    """Those of its label that have a sentiment."""
    return [aspect.span for aspect in post.aspects or () if aspect.sentiment]


def _with_pictures(rows: Features, items: Sequence[ModelInput], usual: Features | None) -> Features:
    """Add how each post's picture differs from the usual one. A post with none gets zeros."""
    if usual is None:
        return rows
    pictures = np.stack([usual if x.image_features is None else x.image_features for x in items])
    unit = functional.normalize(torch.from_numpy(pictures - usual)).numpy()
    return np.hstack([rows, _PICTURE_WEIGHT * unit])
