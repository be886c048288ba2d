"""From a reader's rows to posts, each with the labels that the file gives it."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import chain, islice
from typing import Any, Literal

from labeler.core.claims import Claim, Dropped, Opinion
from labeler.core.columns import ColumnError, Columns, Plan, is_our_export
from labeler.core.label_reader import LabelReader
from labeler.core.locating import checked_spans, given_spans
from labeler.core.posts import MAX_ASPECTS, Aspect, Post, one_line
from labeler.core.records import NoTextError, RecordError, check_is_no_address, post_of
from labeler.core.scheme import Label
from labeler.core.settling import Vote, settle
from labeler.core.tasks import Task
from labeler.formats import joining, label_cells, other_tools, studio
from labeler.formats.category_columns import CategoryColumns
from labeler.formats.joining import Part
from labeler.formats.output import PREDICTED_KEYS, PREDICTION_KEY
from labeler.formats.rows import Entry as Entry
from labeler.formats.rows import Row, RowError, bad_row, excerpt
from labeler.formats.rows import Skipped as Skipped
from labeler.pictures.decode import inline_picture, is_inline

_TOOLS_KEYS = studio.KEYS | other_tools.KEYS
_OPENING_ROWS = 50
_MOST_ROWS_WITHOUT_A_TEXT_COLUMN = 1000

Join = Callable[[Collection[list[Part]]], Iterator[Part]]
Reach = Literal["file", "neighbours", "row"]
"""Where the other rows of a row's post are looked for: anywhere, next to it, or nowhere."""


class Interpreter:
    """For one file. Afterwards, `used` and `others` say what became of its columns."""

    def __init__(
        self,
        task: Task,
        columns: Mapping[str, str],
        label_names: Mapping[str, Label],
        *,
        with_labels: bool,
        suggestions: bool,
    ) -> None:
        self._task = task
        self.labels = LabelReader(task, label_names)
        self._with_labels = with_labels or suggestions
        self._suggestions = suggestions
        self._chosen = {field: name.strip() for field, name in columns.items()}
        self.columns = Columns(task, columns)
        self.dropped: Counter[Dropped] = self.labels.dropped
        self.used: dict[str, str] = {}
        """Field to column."""
        self.others: dict[str, None] = {}
        self._by_category: CategoryColumns | None = None
        self._last_plan: Plan | None = None
        self._without_text: list[str] = []

    def entries(
        self, rows: Iterator[Row | Skipped], reach: Reach = "file"
    ) -> Iterator[Entry | Skipped]:
        """Rows that may belong to one post are held back until no more are within `reach`."""
        opening = list(islice(rows, 1 if reach == "row" else _OPENING_ROWS))
        if "text" not in self._chosen and (key := studio.text_key(opening, self.columns)):
            self.columns = Columns(self._task, self._chosen | {"text": key})
        if self._task.categories and not self._task.has_spans:
            self._by_category = CategoryColumns(self._task, self.labels, opening)
        held: dict[Join, dict[Hashable, list[Part]]] = defaultdict(lambda: defaultdict(list))
        with_spans: list[Entry] = []

        def released() -> Iterator[Entry]:
            for join, groups in held.items():
                yield from (self._labelled(*part) for part in join(groups.values()))
            yield from joining.joined_spans(with_spans)
            held.clear()
            with_spans.clear()

        last_text = None
        for row in chain(opening, rows):
            part = row if isinstance(row, Skipped) else self._part_or_skipped(row)
            if reach == "neighbours":
                text = None if isinstance(part, Skipped) else part.entry.post.text.strip()
                if text != last_text:
                    yield from released()
                last_text = text
            if isinstance(part, Skipped):
                yield part
            elif (group := self._group(row, part)) is not None:
                held[group[0]][group[1]].append(part)
            elif self._task.spans_are_given and not (part.entry.is_task or self._suggestions):
                with_spans.append(self._labelled(*part))
            else:
                yield self._labelled(*part)
            if reach == "row":
                yield from released()
        yield from released()
        self._check_columns()

    def _check_columns(self) -> None:
        if self._without_text and "text" not in self.used:
            raise RowError(self._without_text[0])
        lacking = {field for field, name in self._chosen.items() if name} - self.used.keys()
        if self.used and lacking:
            raise RowError(
                f"the header: {self._chosen[min(lacking)]!r} was not read as the {min(lacking)}. "
                "Check its name. Aspects need both an aspect column and a label column."
            )

    def _group(self, row: Any, part: Part) -> tuple[Join, Hashable] | None:
        post = part.entry.post
        if row.is_one_aspect:
            return joining.joined_aspects, (" ".join(post.text.split()), post.image)
        if row.answer_to is not None:
            return joining.joined_answers, (post.id, post.text, post.image, str(row.answer_to))
        if self._last_plan and "annotator" in self._last_plan.read:
            return joining.joined_answers, joining.identity(post, of_an_answer=True)
        return None

    def _part_or_skipped(self, row: Row) -> Part | Skipped:
        given = row.cells
        try:
            return self._part(row)
        except ColumnError as error:
            raise RowError(f"{row.place}: {error}.") from None
        except NoTextError as error:
            remedy = "If it should be a post, give it a text."
            return Skipped(row.place, "no_text", str(error), remedy, as_given=excerpt(given))
        except (ValueError, RecursionError) as error:
            return bad_row(row.place, error, given)

    def _part(self, row: Row) -> Part:
        """The row is changed into the plain cells and claims that it stands for."""
        self._unpack(row)
        plan = self._plan(row)
        claims = row.claims
        if claims is None:
            claims = label_cells.claims_in(row, plan, self._task, with_labels=self._with_labels)
        try:
            post = post_of(row.cells, plan, self.dropped)
        except NoTextError:
            if row.is_one_aspect and claims:  # or its post's label would lack an aspect
                cause = "it has an aspect and no text"
                raise RecordError(cause, "Repeat the post's text on each of its rows.") from None
            raise
        if row.is_task:
            check_is_no_address(post.text)
            if self._task.spans_are_given and not any(claim.marks for claim in claims):
                data = Row(row.place, row.cells), self.columns.plan(tuple(row.cells), True)
                claims = label_cells.on_given_spans(*data, self._task, claims)
        elif row.is_our_layout:
            self._check_our_layout(post, claims[0])
        elif (
            self._task.spans_are_given and row.claims is None and not (claims or row.is_one_aspect)
        ):
            raise ValueError("it has no aspects, and in a masc project they come with the post")
        return Part(self._entry(row, post), claims)

    def _check_our_layout(self, post: Post, claim: Claim) -> None:
        marks = claim.marks or []
        if len(marks) > MAX_ASPECTS:
            raise ValueError(f"a post may have at most {MAX_ASPECTS} aspects")
        if marks:
            checked_spans(post.text, marks)
        if self._with_labels:
            try:
                sentiments = [self.labels.sentiment(mark.sentiment) for mark in marks]
            except ValueError:
                self.labels.note_names(claim)
                raise
            label_cells.check_sentiments(sentiments, self._task)

    def _entry(self, row: Row, post: Post) -> Entry:
        picture = row.picture
        if post.image and is_inline(post.image):
            name, picture = inline_picture(post.image)
            post = replace(post, image=name)
        if post.extra and not post.extra.keys() <= self.others.keys():
            self.others |= dict.fromkeys(post.extra)
        return Entry(row.place, post, picture=picture, is_task=row.is_task)

    def _unpack(self, row: Row) -> None:
        cells = row.cells
        if not isinstance(cells, dict):
            raise ValueError('a post must be an object such as {"text": "Loved Paris"}')
        if row.claims is None and not _TOOLS_KEYS.isdisjoint(cells) and not is_our_export([*cells]):
            studio.unpack(row, self.columns, self.dropped, suggestions=self._suggestions)
            if row.claims is None and "aspects" not in cells:
                other_tools.unpack(row, self._task, self.dropped)
            if (name := self._chosen.get("sentiment")) in cells.keys() - row.cells.keys():
                self.used["sentiment"] = str(name)
        if PREDICTION_KEY in row.cells or "delta" in row.cells:
            self._take_predictions(row)
        if self._by_category and row.claims is None:
            self._by_category.unpack(row)
            if row.claims is not None:
                self.used["category"] = ", ".join(self._by_category.found)

    def _take_predictions(self, row: Row) -> None:
        """Those of `export --predictions`, or of `predict`."""
        cells = row.cells
        predicted = cells.pop(PREDICTION_KEY, None)
        if "delta" in cells and cells.keys() & {"aspects", "sentiment"}:
            if self._with_labels and not self._suggestions:
                raise RecordError(
                    "these are predictions, which are never labels", "Add --unlabelled."
                )
            predicted = dict(cells)
            row.cells = {name: x for name, x in cells.items() if name not in PREDICTED_KEYS}
        if self._suggestions:
            row.cells = {x: y for x, y in row.cells.items() if x not in ("aspects", "sentiment")}
            row.claims = label_cells.predicted_claims(predicted) if predicted else row.claims or []
        elif predicted:
            self.dropped[Dropped.PREDICTIONS] += 1

    def _plan(self, row: Row) -> Plan:
        plan = self.columns.plan(tuple(row.cells), row.claims is None)
        if "text" not in plan.read and "text" not in self.used:
            self._without_text.append(f"{row.place}: {self.columns.no_text(row.cells)}")
            if len(self._without_text) > _MOST_ROWS_WITHOUT_A_TEXT_COLUMN:
                self._check_columns()
        if plan is not self._last_plan:
            self._last_plan = plan
            self.used |= plan.read
        return plan

    def _labelled(self, entry: Entry, claims: list[Claim]) -> Entry:
        if not claims:
            return entry
        post = entry.post
        if self._task.spans_are_given:
            post = replace(post, spans=given_spans(post.text, claims))
        if self._task.labels_whole_post and entry.rows > 1:
            claims = [each for claim in claims for each in _as_votes(claim)]
        if self._with_labels:
            for claim in claims:
                if claim.annotator is not None:
                    claim.annotator = one_line(str(claim.annotator))[:200] or None
                if opinion := self.labels.opinion(post, claim):
                    entry.opinions.append(opinion)
        if self._suggestions:
            entry.claims = claims
        elif (aspects := _settled(entry.opinions)) is not None:
            post = replace(post, aspects=aspects)
        entry.post = post
        return entry


def _as_votes(claim: Claim) -> list[Claim]:
    """In a sentence project, rows whose aspects have different sentiments dispute the post's."""
    sentiments = dict.fromkeys(str(mark.sentiment) for mark in claim.marks or ())
    if len(sentiments) < 2 or claim.annotator or claim.sentiment is not None:
        return [claim]
    return [Claim(None, sentiment) for sentiment in sentiments]


def _settled(opinions: Iterable[Opinion]) -> tuple[Aspect, ...] | None:
    valid = [opinion for opinion in opinions if not opinion.problem]
    if len(valid) < 2:
        return valid[0].aspects if valid else None
    winner = settle([*map(_vote, valid)])
    return None if winner is None else valid[winner].aspects


def _vote(opinion: Opinion) -> Vote:
    """Labels with no time share an import, so that none of them counts as the newer."""
    vote = Vote(opinion.aspects, opinion.annotator, "star" if opinion.is_ruling else None)
    return vote if opinion.labelled_at else vote._replace(import_id=0)
