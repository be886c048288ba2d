"""Tables with a column for each category, whose cells hold its label."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from labeler.core.claims import Claim, Mark, is_missing
from labeler.core.columns import is_field_name, is_our_export
from labeler.core.label_reader import LabelReader
from labeler.core.tasks import Task
from labeler.formats.rows import Row, Skipped


class CategoryColumns:
    """For one file in a sentence project.

    A column named `price` may hold prices, so one counts only once a cell of it is a label.
    """

    def __init__(self, task: Task, labels: LabelReader, opening: Iterable[Row | Skipped]) -> None:
        self._scheme, self._labels = task.scheme, labels
        self._named_as_categories = lru_cache(256)(self._look_up)
        self.found: dict[str, None] = {}
        for row in opening:
            if isinstance(row, Row) and isinstance(row.cells, dict):
                self._learn(row.cells)

    def _look_up(self, names: tuple[str, ...]) -> list[str]:
        if is_our_export(names):
            return []
        return [x for x in names if not is_field_name(x) and self._scheme.category_named(x)]

    def _learn(self, cells: dict[str, Any]) -> None:
        for name in self._named_as_categories(tuple(cells)):
            if self._labels.is_label(cells[name]) or self._labels.says_absent(cells[name]):
                self.found[name] = None

    def unpack(self, row: Row) -> None:
        """A row whose cells are all empty is unlabelled."""
        self._learn(cells := row.cells)
        if not any(name in cells for name in self.found):
            return
        is_label = self._labels.is_label
        own = [
            x
            for x in self._named_as_categories(tuple(cells))
            if x in self.found or is_missing(cells[x])
        ]
        filled = [x for x in own if is_label(cells[x]) or not is_missing(cells[x])]
        marks = [
            Mark(sentiment=cells[name], category=name, is_implicit=True)
            for name in filled
            if not self._labels.says_absent(cells[name])
        ]
        row.cells = {name: x for name, x in cells.items() if name not in own}
        row.claims = [Claim(marks)] if filled else []
