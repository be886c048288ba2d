"""The label teacher: a regression on the readings, from the starter set and then the labels."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from labeler.backends.inputs import Features, ModelInput, Target, judged_targets
from labeler.backends.teachers.pictures import PictureColumns, weighed_pictures
from labeler.backends.teachers.readings import Readings, label_numbers
from labeler.backends.teachers.regression import Penalties, Regression, split_like

MOST_LABELS = 2500
_PENALTIES = Penalties(weights=0.25, bias=2)
# With nothing from the starter set's states to hold on to.
_FREE_PENALTIES = Penalties(weights=0.03)


class _Fit(NamedTuple):
    regression: Regression
    pictures: PictureColumns = PictureColumns()


class SentimentTeacher:
    """It also weighs the image features, as far as they help on the labels."""

    def __init__(self, readings: Readings) -> None:
        self._readings = readings
        self._labels = readings.task.scheme.labels
        self.fit(())

    def fit(self, labelled: Sequence[ModelInput]) -> None:
        self._labelled = [item for item in labelled[:MOST_LABELS] if judged_targets(item.post)]
        self._fit: _Fit | None = None

    def verdicts(
        self, items: Sequence[ModelInput], targets: Sequence[Sequence[Target]]
    ) -> list[Features]:
        if not any(targets):
            return [np.empty((0, len(self._labels)), np.float32) for _ in items]
        rows = self._readings.rows(items, targets)
        if self._fit is None:
            self._fit = self._learn(rows)
        regression, pictures = self._fit
        return split_like(regression.chances(pictures.beside(rows, _each(items, targets))), targets)

    def _learn(self, any_rows: Features) -> _Fit:
        items, prior = self._labelled, self._readings.prior()
        if not items:
            return _Fit(prior or Regression.untaught(any_rows, len(self._labels)))
        posts = [item.post for item in items]
        targets = [*map(judged_targets, posts)]
        rows = self._readings.rows(items, targets, keep=True)
        start = prior or Regression.untaught(rows, len(self._labels))
        is_free = prior is None or self._readings.task.labels_whole_post
        penalties = _FREE_PENALTIES if is_free else _PENALTIES

        def fitted(rows: Features, wanted: Sequence[int]) -> Regression:
            return start.fitted(rows, wanted, penalties)

        wanted, owners = label_numbers(posts, self._labels), _each(items, targets)
        pictures = weighed_pictures(rows, owners, wanted, fitted)
        return _Fit(fitted(pictures.beside(rows, owners), wanted), pictures)


def _each(items: Sequence[ModelInput], targets: Sequence[Sequence[Target]]) -> list[ModelInput]:
    """The item of each target."""
    return [item for item, each in zip(items, targets, strict=True) for _ in each]
