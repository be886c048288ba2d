"""The yes-or-no questions that are estimated for a corpus, and a model's view of each.

There is one for each label: has the post an aspect with it? The last is whether the model's
prediction for the post is wholly right.
"""

import math
from collections.abc import Collection

from labeler.core.metrics import comparable
from labeler.core.outlook import chance_right
from labeler.core.posts import Aspect
from labeler.core.predictions import Prediction
from labeler.core.scheme import ONLY_SPANS
from labeler.core.tasks import Task

FEWEST_BLIND = 20
"""With fewer blind labels, no interval is given."""


class Questions:
    def __init__(self, task: Task) -> None:
        self._task, self._sentiments = task, task.labels
        self.labels = [*map(str, task.labels)] or [ONLY_SPANS]

    def __len__(self) -> int:
        return len(self.labels) + 1

    def answers(self, aspects: Collection[Aspect]) -> list[bool]:
        """What a label says, or a prediction that is taken at its word."""
        found = {each.sentiment for each in aspects}
        return [*([x in found for x in self._sentiments] or [bool(found)]), True]

    def truth(self, label: Collection[Aspect], prediction: Prediction) -> list[bool]:
        true, guessed = comparable(label, prediction.likeliest, self._task)
        return [*self.answers(label)[:-1], true == guessed]

    def chances(self, prediction: Prediction) -> list[float]:
        """Aspects are taken to be independent."""
        absent, right = [1.0] * len(self.labels), 1 - prediction.missed
        for aspect in prediction.aspects:
            odds = [aspect.probabilities.get(x, 0.0) for x in self._sentiments] or [1.0]
            is_real = math.sqrt(aspect.confidence)  # even if its edges are doubtful
            absent = [x * (1 - is_real * y) for x, y in zip(absent, odds, strict=True)]
            right *= chance_right(aspect)
        return [*(1 - each for each in absent), right]
