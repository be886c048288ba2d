"""The stored posts, labels and predictions, as the arrays that the estimates work on."""

import json
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import count
from typing import Any

import numpy as np
from sqlalchemy import Connection, true

from labeler.core.blind_draw import Corpus, Mask, Rows, blind_draw, blind_labels, starts_of_runs
from labeler.core.category_tables import CategoryAnswers, CategoryChances
from labeler.core.outlook import expected_errors
from labeler.core.posts import Role, default_role, digest
from labeler.core.predictions import Prediction
from labeler.core.questions import Questions
from labeler.core.shares import Estimator, Guesses
from labeler.settings import Settings
from labeler.store import census, posts

_MOST_BLIND = 5000
_COPIES_READ = 5

Visitor = Callable[[str, str, Prediction], None]
"""Gets a post's id, text and prediction."""


class _Sample:
    """The posts that stand for a corpus: its blind labels, and the start of its pool."""

    def __init__(self, corpus: Corpus, *, dev_is_random: bool) -> None:
        self.corpus = corpus
        self.blind = (blind_labels if dev_is_random else blind_draw)(corpus)[:_MOST_BLIND]
        self._pool = np.flatnonzero(corpus.is_trainable & ~corpus.is_labelled)
        self.is_read: Mask = np.zeros(len(corpus.texts), bool)

    def first_of_pool(self, size: int) -> Rows:
        """But for most copies of a text."""
        is_taken = np.arange(len(self._pool)) - self._starts_of_texts() < _COPIES_READ
        return self._pool[is_taken][:size]

    def keep_scored(self, stage_at: Rows, most_read: int | None) -> None:
        """Only an unbroken start of the random order is a fair sample, however many are scored."""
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
        by_category: bool = False,
    ) -> None:
        seed, task = settings.queue.seed, settings.labelling
        self.questions = Questions(task)
        self._among = census.first_at_random(connection, seed, size) if size else true()
        self._in_labels, self._in_predictions = CategoryAnswers(task), CategoryAnswers(task)
        self._category_chances = CategoryChances(task)
        numbers, keys, flags, known = array("q"), array("Q"), array("b"), array("b")
        unknown = [False] * len(self.questions)
        codes: dict[str, int] = defaultdict(count().__next__)
        for each in census.entries(connection, self._among, with_columns=column is not None):
            code = codes[_as_text(each.columns.get(column)) if each.columns and column else ""]
            # A label with an aspect that has no category is as if older than every category.
            revision = each.revision * all(x.category for x in each.label or ())
            numbers.extend((each.position, each.post_import, each.label_import, revision, code))
            if each.label and by_category:
                self._in_labels.add(len(keys), each.label)
            keys.append(int(each.text_key, 16))
            by_hash = default_role(each.text_key) is Role.DEV
            flags.extend((each.label is not None, each.is_trainable, each.is_dev, by_hash))
            known.extend(unknown if each.label is None else self.questions.answers(each.label))

        # Counted from where the seed starts the order. Unsigned numbers wrap round.
        texts = np.array(keys, np.uint64) - np.uint64(int(digest(seed), 16) if seed else 0)
        columns = np.array(numbers, np.int64).reshape(-1, 5)
        order = self._order = np.lexsort((columns[:, 0], texts))
        self._positions, post_imports, label_imports, revisions, self.value_codes = columns[order].T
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
        self._sample = _Sample(self.corpus, dev_is_random=dev_is_random)
        self._doubts = np.zeros(len(order), np.float32)
        self._of_category: dict[str, _Sample] = {}
        by_age = {0: self._sample}
        for category, since in census.categories_since(connection).items() if by_category else ():
            is_older = is_labelled & (revisions <= since)
            if (older := int(is_older.sum())) not in by_age:
                # They are unlabelled for it, and the queue will not offer them again.
                corpus = replace(
                    self.corpus,
                    is_labelled=is_labelled & ~is_older,
                    is_passed_over=is_passed_over | is_older,
                )
                by_age[older] = _Sample(corpus, dev_is_random=dev_is_random)
            self._of_category[category] = by_age[older]
        self._samples = [*by_age.values()]
        self.older_labels = max(by_age)
        """Those that say nothing about some category, since they came before it."""

    @property
    def blind(self) -> Rows:
        return self._sample.blind

    @property
    def is_read(self) -> Mask:
        """The posts whose predictions the estimator uses, apart from the blind ones."""
        return self._sample.is_read

    def ids_to_read(self, connection: Connection, size: int, *, reads_pool: bool) -> list[str]:
        """The blind posts, and the first `size` of the pool.

        Without `reads_pool`, only those of the latter that the loop never scores: labelled posts
        whose categories are not known.
        """
        parts = [each.blind for each in self._samples]
        for rows in (each.first_of_pool(size) for each in self._samples):
            parts.append(rows if reads_pool else rows[self.corpus.is_labelled[rows]])
        return self._ids(connection, np.array([*dict.fromkeys(np.concatenate(parts))], np.intp))

    def estimator(
        self,
        connection: Connection,
        version: int | None,
        most_read: int | None,
        visit: Visitor | None = None,
    ) -> Estimator:
        """From the stored predictions. `visit` sees those of the pool that count."""
        chances, answers = (np.zeros(self._known.shape, x) for x in (np.float32, np.int8))
        if version is not None:
            stage_at = self._stages(connection, version)
            for sample in self._samples:
                sample.keep_scored(stage_at, most_read)
        is_used = np.zeros(len(self._row_at), bool)  # its last item takes row -1
        for sample in self._samples:
            is_used[np.flatnonzero(sample.is_read)] = is_used[sample.blind] = True
        blind = dict.fromkeys(self.blind.tolist(), Prediction(()))
        scored = () if version is None else census.scored(connection, version, self._among)
        for position, post_id, text, prediction in scored:
            if not is_used[row := self._row(position)]:
                continue
            likeliest = prediction.likeliest
            if row in blind:
                blind[row] = prediction
            elif self.is_read[row]:
                answers[row] = self.questions.answers(likeliest)
                if visit:
                    visit(post_id, text, prediction)
            chances[row] = self.questions.chances(prediction)
            self._doubts[row] = expected_errors(prediction)
            if self._of_category:
                self._in_predictions.add(row, likeliest)
                self._category_chances.add(row, prediction)
        labelled = posts.posts_by_id(connection, self._ids(connection, self.blind)).values()
        pairs = zip(labelled, blind.values(), strict=True)
        truth = np.array([self.questions.truth(x.aspects or (), y) for x, y in pairs], float)
        guesses = Guesses(self.is_read, chances, answers, self._doubts)
        return Estimator(self.corpus, self._known, guesses, self.blind, truth)

    def category_estimators(self) -> Iterator[tuple[str, Estimator]]:
        """After `estimator`. Each is large, so use one before asking for the next."""
        size = len(self._order)
        for category, sample in self._of_category.items():
            known = self._in_labels.table(category, size)[self._order]
            chances = self._category_chances.table(category, size)
            answers = self._in_predictions.table(category, size)
            guesses = Guesses(sample.is_read, chances, answers, self._doubts)
            truth = known[sample.blind].astype(float)
            yield category, Estimator(sample.corpus, known, guesses, sample.blind, truth)

    def _stages(self, connection: Connection, version: int) -> Rows:
        """A number for the teachers that scored each row, and 0 if it is unscored."""
        stages: dict[str, int] = defaultdict(count(1).__next__)
        stage_at = np.zeros(len(self._row_at), np.intp)  # its last item takes row -1
        for position, stage in census.scored_positions(connection, version, self._among):
            stage_at[self._row(position)] = stages[stage]
        return stage_at

    def _row(self, position: int) -> int:
        """-1 for a post that is not in the survey."""
        return int(self._row_at[min(position, len(self._row_at) - 1)])

    def _ids(self, connection: Connection, rows: Rows) -> list[str]:
        return [*census.ids_at(connection, self._positions[rows].tolist())]


def _as_text(value: Any) -> str:
    if value is None or isinstance(value, str):
        return (value or "").strip()
    return json.dumps(value, ensure_ascii=False)
