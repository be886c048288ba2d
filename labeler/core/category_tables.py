"""The questions of `questions`, asked of one category at a time.

A table for all of them would take gigabytes at 50 categories, 12 labels and a million posts. So
aspects are kept as lists, and a category's table is made when it is wanted. It has a column for
each label, and then one for an aspect of the category with any label.
"""

import math
from array import array
from collections import defaultdict
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from labeler.core.blind_draw import starts_of_runs
from labeler.core.posts import Aspect
from labeler.core.predictions import Prediction
from labeler.core.tasks import Task

_NEGLIGIBLE = 0.005


class CategoryAnswers:
    """What labels say, or predictions that are taken at their word."""

    def __init__(self, task: Task) -> None:
        self._columns = {label: place for place, label in enumerate(task.labels)}
        self._cells: dict[str, array[int]] = defaultdict(lambda: array("i"))

    def add(self, row: int, aspects: Iterable[Aspect]) -> None:
        for each in aspects:
            if each.category:
                self._cells[each.category].extend(
                    (row, self._columns.get(each.sentiment or "", -1))
                )

    def table(self, category: str, size: int) -> NDArray[np.int8]:
        rows, columns = np.array(self._cells[category], np.intp).reshape(-1, 2).T
        table = np.zeros((size, len(self._columns) + 1), np.int8)
        table[rows, columns] = table[rows, -1] = 1
        return table


class CategoryChances:
    """Aspects are taken to be independent, and so are an aspect's label and category."""

    def __init__(self, task: Task) -> None:
        self._labels = task.labels
        self._rows, self._odds = array("i"), array("f")
        self._aspects: dict[str, array[int]] = defaultdict(lambda: array("i"))
        self._weights: dict[str, array[float]] = defaultdict(lambda: array("f"))

    def add(self, row: int, prediction: Prediction) -> None:
        for aspect in prediction.aspects:
            is_real = math.sqrt(aspect.confidence)  # even if its edges are doubtful
            for category, chance in aspect.categories.items():
                if chance >= _NEGLIGIBLE:
                    self._aspects[category].append(len(self._rows))
                    self._weights[category].append(is_real * chance)
            self._rows.append(row)
            self._odds.extend([*(aspect.probabilities.get(x, 0.0) for x in self._labels), 1.0])

    def table(self, category: str, size: int) -> NDArray[np.float32]:
        width = len(self._labels) + 1
        table = np.zeros((size, width), np.float32)
        if len(aspects := np.asarray(self._aspects[category])):
            odds = np.asarray(self._odds).reshape(-1, width)[aspects]
            absent = 1 - np.asarray(self._weights[category])[:, None] * odds
            starts = starts_of_runs(rows := np.asarray(self._rows)[aspects].astype(np.uint64))
            table[rows[starts]] = 1 - np.multiply.reduceat(absent, starts)
        return table
