"""Image features beside the label teacher's readings, with the weight that held-out labels show."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from sklearn.model_selection import GroupKFold
from sklearn.preprocessing import normalize

from labeler.backends.inputs import Features, ModelInput
from labeler.backends.teachers.regression import Regression

_WEIGHTS = (1.0, 2.0, 4.0)  # against the states, which together have unit variance
_FOLDS = 3
_MOST_TRIED = 450
_LEAST_CHANCE = 0.01  # so that one wrong label cannot decide

Fit = Callable[[Features, Sequence[int]], Regression]


class PictureColumns(NamedTuple):
    usual: Features | None = None
    """The mean of the labelled posts' image features, or None if pictures are ignored."""
    weight: float = 0.0

    def beside(self, rows: Features, items: Sequence[ModelInput]) -> Features:
        """Add how each row's picture differs from the usual one. A post with none gets zeros."""
        if (usual := self.usual) is None:
            return rows
        found = np.stack([usual if x.image_features is None else x.image_features for x in items])
        return np.hstack([rows, self.weight * normalize(found - usual)])


def weighed_pictures(
    rows: Features, items: Sequence[ModelInput], wanted: Sequence[int], fit: Fit
) -> PictureColumns:
    """Each row comes with its post and its label.

    The weight rises for as long as that makes held-out labels likelier. Pictures are ignored
    unless their gain is over one standard error.
    """
    features = {n: x for n, item in enumerate(items) if (x := item.image_features) is not None}
    tried = [*features][:_MOST_TRIED]
    if not tried:
        return PictureColumns()
    # All that has one picture shares a fold, or the picture would give away its post's label.
    groups = np.unique([features[n] for n in tried], axis=0, return_inverse=True)[1].ravel()
    if len({*groups}) < 2 * _FOLDS:
        return PictureColumns()
    some, labels = [items[n] for n in tried], np.array(wanted)[tried]

    def likelihoods(columns: PictureColumns) -> Features:
        """For each picture, the log-likelihood of its labels."""
        both, chances = columns.beside(rows[tried], some), np.empty(len(tried))
        for taught, held in GroupKFold(_FOLDS).split(both, groups=groups):
            regression = fit(both[taught], labels[taught].tolist())
            chances[held] = regression.chances(both[held])[range(len(held)), labels[held]]
        return np.bincount(groups, np.log(chances + _LEAST_CHANCE)).astype(np.float32)

    usual = np.mean([*features.values()], 0)
    best, best_gain, without = PictureColumns(), 0.0, likelihoods(PictureColumns())
    for weight in _WEIGHTS:
        gains = likelihoods(PictureColumns(usual, weight)) - without
        if gains.mean() <= best_gain:
            break
        best_gain = float(gains.mean())
        if best_gain > gains.std() / len(gains) ** 0.5:
            best = PictureColumns(usual, weight)
    return best
