"""Exports that are plain rows: one for each aspect, or only ids and labels."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple, TextIO

from labeler.core.columns import FIELDS
from labeler.core.errors import LabelerError
from labeler.core.outlook import chance_right
from labeler.core.posts import Aspect, Post
from labeler.core.predictions import Prediction
from labeler.core.tasks import Task
from labeler.formats import jsonl, table
from labeler.formats.output import Output, as_cell, post_record, with_likeliest, with_others
from labeler.store.database import chunks
from labeler.workspace import partial_path, writing

logger = logging.getLogger(__name__)

_FORMATS = ("csv", "tsv", "xlsx", "jsonl")
_OF_ASPECT = ("aspect", "start", "end", "category", "sentiment", "labelled_by")
# `import` refuses a file with a `delta` column, so the model's rows cannot come back as labels.
_OF_PREDICTION = ("confidence", "delta", "model")
_OPTIONAL = ("image", "caption")

Record = dict[str, Any]


class Predicting(NamedTuple):
    model: str
    predict: Callable[[Sequence[Post]], Iterable[Prediction]]


class Rows(NamedTuple):
    columns: list[str]
    by_post: Iterable[tuple[Post, list[Record]]]
    numbers: Sequence[str] = ()
    """The columns that a spreadsheet should be able to average."""


def check_options(kind: str, *, per_aspect: bool, predictions: bool | None) -> None:
    if kind not in _FORMATS:
        option = "--per-aspect" if per_aspect else "--labels-only"
        raise LabelerError(f"{option} cannot write the format {kind}. Use {', '.join(_FORMATS)}.")
    if predictions and not per_aspect:
        raise LabelerError("--labels-only holds predictions only as flat rows. Add --per-aspect.")


def columns_named(patterns: Iterable[str], carried: Sequence[str]) -> set[str]:
    """A pattern that matches nothing is refused, or a misspelt name would be given away."""
    found, known = set(), [*_OPTIONAL, *carried]
    for pattern in patterns:
        matches = [
            x for x in known if x == pattern or fnmatchcase(x.casefold(), pattern.casefold())
        ]
        if not matches:
            raise LabelerError(
                f"--without cannot leave out {pattern!r}. Choose from {', '.join(known[:50])}, "
                "or give --labels-only."
            )
        found.update(matches)
    return found


def without_columns(post: Post, names: set[str]) -> Post:
    kept = {name: x for name, x in (post.extra or {}).items() if name not in names}
    if "image" in names:
        post = replace(post, image=None, picture_path=None)
    return replace(post, extra=kept, caption=None if "caption" in names else post.caption)


def label_rows(posts: Iterable[Post], task: Task) -> Rows:
    """Nothing that the posts' authors wrote: an aspect is given by its offsets alone."""

    def record(post: Post) -> Record:
        whole = post_record(replace(post, extra=None), task)
        for aspect in whole.get("aspects") or ():
            aspect.pop("text", None)
        return {x: whole[x] for x in ("id", "split", "aspects", "sentiment") if x in whole}

    return Rows(["id", "split", task.label_field], ((post, [record(post)]) for post in posts))


def aspect_rows(
    posts: Iterable[Post],
    task: Task,
    carried: Sequence[str],
    predicting: Predicting | None,
    *,
    labels_only: bool,
) -> Rows:
    """A post's label or, if it has none, the model's answer. A post with no aspect has no row."""
    own = dict.fromkeys([*FIELDS, *_OF_ASPECT, *(_OF_PREDICTION if predicting else ())])
    columns = [*with_others(own, Post("", "", extra=dict.fromkeys(carried)))]
    if labels_only:
        columns = [x for x in own if x not in ("text", "aspect", *_OPTIONAL)]

    def row(post: Post, aspect: Aspect, **more: Any) -> Record:
        fields = dict(
            zip(FIELDS, (post.id, post.text, post.image, post.caption, post.role), strict=True)
        )
        if not aspect.is_implicit and (task.has_spans or aspect.span != post.whole_span):
            fields |= {"aspect": post.text[slice(*aspect.span)], **aspect.span._asdict()}
        label = {"category": aspect.category, "sentiment": aspect.sentiment}
        record = with_others(own | fields | label | more, post)
        return {name: record.get(name) for name in columns}

    def predicted(post: Post, prediction: Prediction, model: str) -> Iterator[Record]:
        for aspect, found in with_likeliest(prediction):
            figures = {"confidence": round(chance_right(found), 4), "delta": round(found.delta, 4)}
            yield row(post, aspect, labelled_by="model", model=model, **figures)

    def by_post() -> Iterator[tuple[Post, list[Record]]]:
        for chunk in chunks(posts):
            unlabelled = [post for post in chunk if post.aspects is None]
            found = iter(predicting.predict(unlabelled) if predicting and unlabelled else ())
            for post in chunk:
                if post.aspects is None and predicting:
                    yield post, [*predicted(post, next(found), predicting.model)]
                else:
                    yield post, [row(post, x, labelled_by="person") for x in post.aspects or ()]

    return Rows(
        columns, by_post(), [x for x in ("start", "end", "confidence", "delta") if x in own]
    )


def write_flat(rows: Rows, kind: str, target: Path | TextIO, output: Output) -> int:
    """Return how many posts had a row."""
    with_rows: Counter[bool] = Counter()

    def cells(record: Record) -> list[str]:
        return [as_cell(record.get(name)) for name in rows.columns]

    def records(fits: Callable[..., bool] | None = None) -> Iterator[Record]:
        for post, found in rows.by_post:
            with_rows[bool(found)] += 1
            if found and (fits is None or fits(post, chain(*map(cells, found)), output)):
                yield from found

    if kind == "jsonl":
        with writing(target) as file:
            jsonl.write_records(records(), file)
    elif kind != "xlsx":
        with writing(target) as file:
            lines = chain([rows.columns], map(cells, records()))
            table.write_rows(lines, file, "," if kind == "csv" else "\t")
    elif isinstance(target, Path):
        from labeler.formats import workbook

        fitting = map(cells, records(workbook.fits))
        numbers = {n for n, name in enumerate(rows.columns) if name in rows.numbers}
        with partial_path(target) as path:
            workbook.write_rows(chain([rows.columns], fitting), path, numbers)
    else:
        raise LabelerError("The format xlsx cannot go to a stream. Give -o PATH.")
    if with_rows[False]:
        logger.info("Posts with no aspect have no row: %s.", f"{with_rows[False]:,}")
    return with_rows[True]
