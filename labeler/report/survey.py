"""The stored posts, labels and predictions, as the arrays that the estimates work on."""

import json
from array import array
from collections import defaultdict
from collections.abc import Callable
from itertools import count
from typing import Any

import numpy as np
from sqlalchemy import Connection, true

from labeler.core.blind_draw import Corpus, Mask, Rows, blind_draw, blind_labels, starts_of_runs
from labeler.core.outlook import doubt_of, expected_errors
from labeler.core.posts import Role, default_role, digest
from labeler.core.predictions import Prediction
from labeler.core.questions import Questions
from labeler.core.shares import Estimator, Guesses
from labeler.queue.aim import aims_at_errors
from labeler.settings import Settings
from labeler.store import census, posts

_MOST_BLIND = 5000
_COPIES_READ = 5

Visitor = Callable[[str, str, Prediction], None]
"""Gets a post's id, text and prediction."""


class Survey:
    """A row is a post's place in the queue's random order.

    With `size`, only about so many posts are taken. With `dev_is_random`, the user vouches that
    the dev labels are a random sample.
    """

    def __init__(
        self,
        connection: Connection,
        settings: Settings,
        *,
        column: str | None = None,
        size: int | None = None,
        dev_is_random: bool = False,
    ) -> None:
        seed = settings.queue.seed
        self.questions = Questions(settings.labelling)
        self._doubt_of = expected_errors if aims_at_errors(connection, settings.queue) else doubt_of
        self._among = census.first_at_random(connection, seed, size) if size else true()
        numbers, keys, flags, known = array("q"), array("Q"), array("b"), array("b")
        unknown = [False] * len(self.questions)
        codes: dict[str, int] = defaultdict(count().__next__)
        for each in census.entries(connection, self._among, with_columns=column is not None):
            code = codes[_as_text(each.columns.get(column)) if each.columns and column else ""]
            numbers.extend((each.position, each.post_import, each.label_import, code))
            keys.append(int(each.text_key, 16))
            by_hash = default_role(each.text_key) is Role.DEV
            flags.extend((each.label is not None, each.is_trainable, each.is_dev, by_hash))
            known.extend(unknown if each.label is None else self.questions.answers(each.label))

        # Counted from where the seed starts the order. Unsigned numbers wrap round.
        texts = np.array(keys, np.uint64) - np.uint64(int(digest(seed), 16) if seed else 0)
        columns = np.array(numbers, np.int64).reshape(-1, 4)
        order = np.lexsort((columns[:, 0], texts))
        self._positions, post_imports, label_imports, self.value_codes = columns[order].T
        self.values = [*codes]
        """The column's distinct values. `value_codes` has each post's place among them."""
        self._row_at = np.full(self._positions.max(initial=0) + 2, -1)
        self._row_at[self._positions] = np.arange(len(order))
        self._known = np.array(known, np.int8).reshape(-1, len(unknown))[order]
        is_labelled, is_trainable, is_dev, by_hash = np.array(flags, bool).reshape(-1, 4)[order].T
        is_passed_over = np.isin(self._positions, census.passed_over(connection))
        self.corpus = Corpus(
            *(texts[order], is_labelled, is_trainable, is_dev, by_hash, is_passed_over),
            *(post_imports, label_imports),
        )
        self.blind = (blind_labels if dev_is_random else blind_draw)(self.corpus)[:_MOST_BLIND]
        self._pool = np.flatnonzero(is_trainable & ~is_labelled)
        self.is_read: Mask = np.zeros(len(order), bool)
        """The posts whose predictions the estimator uses, apart from the blind ones."""

    def ids_to_read(self, connection: Connection, size: int) -> list[str]:
        """The blind posts, and the first `size` of the pool but for most copies of a text."""
        is_taken = np.arange(len(self._pool)) - self._starts_of_texts() < _COPIES_READ
        return self._ids(connection, np.append(self.blind, self._pool[is_taken][:size]))

    def estimator(
        self,
        connection: Connection,
        version: int | None,
        most_read: int | None,
        visit: Visitor | None = None,
    ) -> Estimator:
        """From the stored predictions. `visit` sees those of the pool that count."""
        shape = self._known.shape
        guesses = Guesses(
            self.is_read, *(np.zeros(x, np.float32) for x in (shape, shape, shape[0]))
        )
        if version is not None:
            self._keep_scored(connection, version, most_read)
        blind = dict.fromkeys(self.blind.tolist(), Prediction(()))
        scored = () if version is None else census.scored(connection, version, self._among)
        for position, post_id, text, prediction in scored:
            if (row := self._row(position)) in blind:
                blind[row] = prediction
            elif row >= 0 and self.is_read[row]:
                guesses.answers[row] = self.questions.answers(prediction.likeliest)
                if visit:
                    visit(post_id, text, prediction)
            else:
                continue
            guesses.chances[row] = self.questions.chances(prediction)
            guesses.doubts[row] = self._doubt_of(prediction)
        labelled = posts.posts_by_id(connection, self._ids(connection, self.blind)).values()
        pairs = zip(labelled, blind.values(), strict=True)
        truth = np.array([self.questions.truth(x.aspects or (), y) for x, y in pairs], float)
        return Estimator(self.corpus, self._known, guesses, self.blind, truth)

    def _keep_scored(self, connection: Connection, version: int, most_read: int | None) -> None:
        """Only an unbroken start of the random order is a fair sample, however many are scored."""
        stages: dict[str, int] = defaultdict(count(1).__next__)
        stage_at = np.zeros(len(self._row_at), int)  # 0 if unscored; its last item takes row -1
        for position, stage in census.scored_positions(connection, version, self._among):
            stage_at[self._row(position)] = stages[stage]
        # The teachers' errors on the blind posts say little about teachers with far fewer labels.
        first = np.append(self.blind, self._pool)[:1]
        is_scored = (stage_at > 0) & np.isin(stage_at, stage_at[first])
        self.blind = self.blind[np.logical_and.accumulate(is_scored[self.blind])]
        is_unbroken = np.logical_and.accumulate(is_scored[self._pool[self._starts_of_texts()]])
        self.is_read[self._pool[is_unbroken & is_scored[self._pool]][:most_read]] = True

    def _starts_of_texts(self) -> Rows:
        """For each post of the pool, the place in the pool of the first with its text."""
        starts = starts_of_runs(self.corpus.texts[self._pool])
        return np.repeat(starts, np.diff(starts, append=len(self._pool)))

    def _row(self, position: int) -> int:
        """-1 for a post that is not in the survey."""
        return int(self._row_at[min(position, len(self._row_at) - 1)])

    def _ids(self, connection: Connection, rows: Rows) -> list[str]:
        return [*census.ids_at(connection, self._positions[rows].tolist())]


def _as_text(value: Any) -> str:
    if value is None or isinstance(value, str):
        return (value or "").strip()
    return json.dumps(value, ensure_ascii=False)
