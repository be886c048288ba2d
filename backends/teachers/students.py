"""Regressions that have learnt another model's answers, and so can speak for it on other posts.

The labels correct such a student as they would the starter set's regression. It depends on no
label, so it is fitted once and cached, and a new label is still learnt in a second.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from labeler.backends.inputs import FeatureCache, Features, ModelInput
from labeler.backends.teachers.regression import Regression
from labeler.core.posts import Post, digest
from labeler.core.progress import silent

_FEWEST_ANSWERS = 20

Cases = tuple[Features, Sequence[int]]
"""Rows for a regression, and the class of each."""


class Students:
    def __init__(self, cache: FeatureCache) -> None:
        self._cache = cache
        self._answers: dict[str, list[Post]] = {}
        self._known: dict[tuple[str, str], Regression] = {}

    def take(self, answered: Sequence[ModelInput]) -> None:
        """These posts' `advice` takes the place of any earlier answers."""
        by_source = defaultdict(list)
        for item in answered:
            for source, aspects in item.advice.items():
                by_source[source].append(replace(item.post, aspects=aspects))
        self._answers = {
            digest(*((post.text, post.aspects) for post in posts)): posts
            for posts in sorted(by_source.values(), key=len, reverse=True)
            if len(posts) >= _FEWEST_ANSWERS
        }
        self._known = {key: x for key, x in self._known.items() if key[0] in self._answers}

    def best(
        self,
        name: str,
        start: Regression,
        learn: Callable[[Sequence[Post]], Regression],
        labels: Cases | None,
    ) -> Regression:
        """`start` or a student, whichever explains the labels best.

        With no labels it is the student of the source that has answered most. `name` says what
        `learn` makes of a source's answers, and with which models.
        """

        def student(answers: str) -> Regression:
            def compute(keys: Sequence[str]) -> dict[str, Features]:
                return {keys[0]: learn(self._answers[answers]).packed()}

            if (answers, name) not in self._known:
                key = digest(answers, name)
                packed = self._cache("students", [key], compute, 1, "", silent, keep=True)[key]
                self._known[answers, name] = Regression.unpacked(packed, len(start.bias))
            return self._known[answers, name]

        if labels is None or not self._answers:
            return next(map(student, self._answers), start)
        return max(start, *map(student, self._answers), key=lambda x: likelihood(x, labels))


def likelihood(regression: Regression, cases: Cases) -> float:
    """Its logarithm. Each chance is clipped, so that one odd case cannot decide."""
    rows, wanted = cases
    return float(np.log(regression.chances(rows)[range(len(rows)), wanted].clip(0.01)).sum())
