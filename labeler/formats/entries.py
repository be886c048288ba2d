"""From a reader's rows to posts, each with the labels that the file gives it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from labeler.core.claims import Claim, LabelReader, Mark, Opinion, given_spans
from labeler.core.posts import Post
from labeler.core.scheme import Sentiment
from labeler.core.settling import Vote, settle
from labeler.core.tasks import Task
from labeler.formats import studio
from labeler.formats.columns import Columns
from labeler.formats.output import FIELDS, PREDICTED_KEYS, PREDICTION_KEY
from labeler.formats.records import carried, parse_record
from labeler.formats.rows import Row, RowError, at_row
from labeler.formats.rows import Skipped as Skipped
from labeler.pictures.decode import inline_picture, is_inline

_PLACEHOLDER = "$T$"  # where the aspect stands, in the layout of many sentiment data sets


@dataclass(slots=True)
class Entry:
    place: str
    post: Post
    """Its id is empty if the file gives none. Its label is the one that `opinions` settle on."""
    opinions: list[Opinion] = field(default_factory=list)
    picture: bytes | None = None
    """A picture that the file itself holds."""
    is_task: bool = False
    """From Label Studio, where anyone in the team may have written it."""
    rows: int = 1
    """How many of the file's rows it stands for. A table may have one per aspect or annotator."""
    claims: Sequence[Claim] = ()
    """When a file is read as suggestions, what its models said."""


class Interpreter:
    """For one file. Afterwards, `used` and `others` say what became of its columns."""

    def __init__(
        self,
        task: Task,
        columns: Mapping[str, str],
        label_names: Mapping[str, Sentiment],
        *,
        with_labels: bool,
    ) -> None:
        self._task = task
        self._labels = LabelReader(task, label_names)
        self._with_labels = with_labels
        self._reserved = {*FIELDS, "delta", task.label_field}
        self.columns = Columns(task, columns)
        self.used: dict[str, str] = {}
        """Column name to field."""
        self.others: dict[str, None] = {}

    def entries(self, rows: Iterable[Row]) -> Iterator[Entry]:
        """Rows that are one aspect each are held back until all of their post's have come."""
        by_post: dict[tuple[str, str | None], list[tuple[Entry, Mark]]] = defaultdict(list)
        for row in rows:
            with at_row(row.place):
                unpacked = studio.unpacked(row)
                entry, claims, mark = self._entry(unpacked)
            entry.is_task = unpacked is not row
            if mark is None:
                yield self._labelled(entry, claims)
            else:
                by_post[entry.post.text.strip(), entry.post.image].append((entry, mark))
        for parts in by_post.values():
            for entry, claims in _joined(parts):
                yield self._labelled(entry, claims)
        chosen = self.columns.chosen
        if self.used and (lacking := {x for x in chosen if chosen[x]} - {*self.used.values()}):
            raise RowError(
                f"the header: {chosen[min(lacking)]!r} was not read as the {min(lacking)}. Check "
                "its name. Aspects need both an aspect column and a label column."
            )

    def _entry(self, row: Row) -> tuple[Entry, list[Claim], Mark | None]:
        """Also the row's claims, or its mark if it is one aspect of a post."""
        fields, others = self._sorted_cells(row)
        mark, claims, picture = None, row.claims or [], row.picture
        if "aspect" in fields:
            mark = Mark(*map(fields.get, ("aspect", "start", "end", "sentiment")))  # type: ignore[arg-type]
            before, found, after = str(fields["text"]).partition(_PLACEHOLDER)
            if found and (words := str(mark.text or "").strip()):
                fields["text"] = before + words + after
                mark = Mark(words, len(before), None, mark.sentiment)
        elif "sentiment" in fields and row.claims is None:
            claims = [Claim(None, fields["sentiment"])]
        if isinstance(image := fields.get("image"), str) and is_inline(image):
            fields["image"], picture = inline_picture(image)

        post = parse_record(fields, self._task, self._labels, with_labels=self._with_labels)
        is_bare = fields.get("aspects") is None and mark is None and row.claims is None
        if self._task.spans_are_given and is_bare:
            raise ValueError("it has no aspects, and in a masc project they come with the post")
        if self._task.labels_whole_post and post.aspects is not None and not post.sentiment:
            marks = [Mark(None, *each.span, each.sentiment) for each in post.aspects]
            post, claims = self._task.without_label(post), claims or [Claim(marks)]
        if extra := carried(others):
            post = replace(post, extra=extra)
            self.others |= dict.fromkeys(extra)
        return Entry(row.place, post, picture=picture), claims, mark

    def _sorted_cells(self, row: Row) -> tuple[dict[str, Any], dict[str, Any]]:
        """The fields, and the other columns."""
        cells = row.cells
        if not isinstance(cells, dict):
            raise ValueError('a post must be an object such as {"text": "Loved Paris"}')
        try:
            field_of = self.columns.fields_of(tuple(cells))
        except RowError as error:
            raise RowError(f"{row.place}: {error}") from None
        self.used |= field_of
        fields = {field: cells[name] for name, field in field_of.items()}
        others = {name: value for name, value in cells.items() if name not in field_of}
        others.pop(PREDICTION_KEY, None)
        if "delta" in others and fields.keys() & {"aspects", "sentiment"}:
            if self._with_labels:
                raise ValueError("these are predictions, which are never labels: add --unlabelled")
            others = {name: x for name, x in others.items() if name not in PREDICTED_KEYS}
        return fields, {self._free_name(name): value for name, value in others.items()}

    def _free_name(self, name: str) -> str:
        """An export has our fields' names, so another column must not."""
        name = name.strip()
        return f"original_{name}" if name.casefold() in self._reserved else name

    def _labelled(self, entry: Entry, claims: list[Claim]) -> Entry:
        post = entry.post
        if self._task.spans_are_given and claims:
            post = replace(post, spans=given_spans(post.text, claims))
        if post.aspects is not None:
            entry.opinions = [Opinion(post.aspects)]
        elif self._with_labels and claims:
            entry.opinions = [x for claim in claims if (x := self._labels.opinion(post, claim))]
            votes = [Vote(x.aspects, x.annotator) for x in entry.opinions if x.aspects is not None]
            if (winner := settle(votes)) is not None:
                post = replace(post, aspects=votes[winner].aspects)
        entry.post = post
        return entry


def _joined(parts: list[tuple[Entry, Mark]]) -> Iterator[tuple[Entry, list[Claim]]]:
    """Rows with one text and picture are one post, even if each has an id of its own.

    They are several if an aspect comes again under another id, as a retweet's does.
    """
    by_id: dict[str, list[tuple[Entry, Mark]]] = defaultdict(list)
    for entry, mark in parts:
        by_id[entry.post.id].append((entry, mark))
    places = [{str(mark[:3]) for _, mark in rows} for rows in by_id.values()]
    is_one = sum(map(len, places)) == len(set().union(*places))
    for rows in [parts] if is_one else by_id.values():
        first = rows[0][0]
        first.rows = len(rows)
        first.post = replace(
            first.post, extra=_pooled([entry.post.extra or {} for entry, _ in rows])
        )
        marks = [mark for _, mark in rows if any(str(x).strip() for x in mark[:4] if x is not None)]
        yield first, [Claim(marks)] if marks else []


def _pooled(extras: list[Mapping[str, Any]]) -> dict[str, Any] | None:
    """A column that differs between a post's rows becomes a list."""
    names = dict.fromkeys(name for each in extras for name in each)
    columns = {name: [each.get(name) for each in extras] for name in names}
    return {name: x[0] if x.count(x[0]) == len(x) else x for name, x in columns.items()} or None
