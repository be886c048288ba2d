"""Label Studio's files: tasks in JSON, and JSON-MIN and CSV, with a row per annotation."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any, TextIO

from labeler.core import studio_results as results
from labeler.core.claims import Claim, Dropped
from labeler.core.columns import USUAL, Columns, plain_name
from labeler.core.posts import Aspect, Post
from labeler.core.records import task_cells
from labeler.core.studio_form import (
    CATEGORY_TAG,
    IMPLICIT_TAG,
    MARK_TAG,
    NO_ASPECT,
    PAIR_SIGN,
    UNUSABLE,
    own_form,
)
from labeler.core.studio_results import CONTEXT_KEY, POST_ID_KEY, REASON_KEY, REVIEW_KEY
from labeler.core.tasks import Task
from labeler.formats.output import PREDICTION_KEY, Output, with_others, write_list
from labeler.formats.rows import Row, Skipped

KEYS = frozenset({"data", "annotation_id"})
"""A record with neither is not from Label Studio."""
_ABOUT_ANNOTATION = {"id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time"}
_CHOICE_COLUMNS = {"sentiment", "verdict", *USUAL["sentiment"]}
_GIVEN_SPANS = "given spans"
_AT_CREATION = timedelta(milliseconds=50)
_MALFORMED = (AttributeError, IndexError, KeyError, TypeError)


def _is_task(cells: Any) -> bool:
    return isinstance(cells, dict) and isinstance(cells.get("data"), dict) and "text" not in cells


def _is_flat_row(cells: dict[str, Any], columns: Columns) -> bool:
    """A team's own table with a row per aspect may have these two columns as well."""
    if "annotation_id" not in cells or "annotator" not in cells:
        return False
    is_by_aspect = "aspect" in columns.plan(tuple(cells), True).read
    return "lead_time" in cells or not is_by_aspect or any(map(_spans_in, cells.values()))


def text_key(rows: Iterable[Row | Skipped], columns: Columns) -> str | None:
    """The data key on which the tasks' spans were marked, if its name does not show that."""
    tasks = [row.cells for row in rows if isinstance(row, Row) and _is_task(row.cells)]
    fits: Counter[str] = Counter()
    for task in tasks:
        with suppress(*_MALFORMED):
            items = [item for each in _annotations(task) for item in each["result"] or ()]
            for span in (x for x in results.regions_of(items, columns.task) if x.words):
                for key, text in task["data"].items():
                    if columns.could_be_text(key):  # even if the offsets need repair
                        fits[key] += span.words in str(text)
                    elif isinstance(text, str):
                        fits[key] += text[span.start : span.end] == span.words
    keys = {key for task in tasks for key in task["data"]}
    likeliest = [key for key, _ in (+fits).most_common()] or [*keys][: len(keys) == 1]
    found = next(filter(columns.could_be_text, likeliest), next(iter(likeliest), None))
    return None if fits["text"] or found == "text" else found


def unpack(row: Row, columns: Columns, dropped: Counter[Dropped], *, suggestions: bool) -> None:
    """Leave a task's data as the cells, and its annotations as claims. Other rows stay as they are.

    The task's own number is not used as an id, since another project has that number too.
    """
    cells = row.cells
    try:
        if _is_task(cells):
            task = cells
        elif _is_flat_row(cells, columns):
            task, row.answer_to = _task_of_flat_row(cells, columns), cells.get("id")
        else:
            return
        row.cells, row.is_task = task_cells(task["data"], columns.chosen), True
        key = columns.plan(tuple(row.cells), False).read.get("text")
        text = row.cells[key] if key and isinstance(row.cells[key], str) else None
        claim_of = partial(
            results.claim_of, task=columns.task, text=text, other_texts=row.cells.keys() - {key}
        )
        row.claims = _claims(task, claim_of, dropped, suggestions)
    except _MALFORMED:
        raise ValueError("it is not a task as Label Studio exports them") from None


def _annotations(task: dict[str, Any]) -> list[dict[str, Any]]:
    """Before version 1.0, Label Studio called them completions."""
    return list(task.get("annotations") or task.get("completions") or ())


def _claims(
    task: dict[str, Any], claim_of: Callable[..., Claim], dropped: Counter[Dropped], predicted: bool
) -> list[Claim]:
    # The usual export gives only the numbers of most predictions.
    predictions = [x if isinstance(x, dict) else {} for x in task.get("predictions") or ()]
    given = [x for x in predictions if x.get("model_version") == _GIVEN_SPANS]
    annotations = _annotations(task)
    if predicted:
        shown = [] if any(predictions) else [x.get("prediction") or {} for x in annotations]
        whole = [x for x in (*predictions, *shown[:1]) if "result" in x and x not in given]
        return [claim_of(x["result"] or [], x.get("model_version")) for x in whole]
    answers = [x for x in annotations if not (x.get("was_cancelled") or x.get("skipped"))]
    dropped[Dropped.PREDICTIONS] += len(predictions) - len(given)
    dropped[Dropped.SKIPS] += len(annotations) - len(answers)
    dropped[Dropped.DRAFTS] += len(task.get("drafts") or ())
    answers.sort(key=lambda each: str(each.get("updated_at") or ""))
    ruling = _ruling(answers, is_review=bool(task["data"].get(REVIEW_KEY)))
    claims = []
    for answer in answers:
        claims.append(claim := claim_of(answer["result"] or [], _annotator(answer)))
        claim.is_ruling, claim.labelled_at = answer is ruling, _time(answer.get("updated_at"))
    return claims or [claim_of(each["result"]) for each in given]


def _ruling(answers: list[dict[str, Any]], *, is_review: bool) -> dict[str, Any] | None:
    """Label Studio stars every annotation that it imports, so only a lone star is a choice."""
    starred = [each for each in answers if each.get("ground_truth")]
    if len(starred) == 1:
        return starred[0]
    first = min(answers, key=lambda each: str(each.get("created_at") or ""), default=None)
    return first if is_review else None


def _annotator(annotation: dict[str, Any]) -> str | None:
    """Whoever last changed it. Starring it, or a script's creating it, also sets `updated_by`."""
    author, editor = annotation.get("completed_by"), annotation.get("updated_by")
    created, updated = (_time(annotation.get(key)) for key in ("created_at", "updated_at"))
    is_edited = not (created and updated) or updated - created > _AT_CREATION
    ids = {x.get("id") if isinstance(x, dict) else x for x in (author, editor)}
    is_other = None not in ids and len(ids) == 2 and not annotation.get("ground_truth")
    who = editor if is_edited and is_other else author
    who = who.get("email") or who.get("id") if isinstance(who, dict) else who
    return str(who) if who else None


def _time(given: Any) -> datetime | None:
    try:
        time = datetime.fromisoformat(given)
    except TypeError, ValueError:
        return None
    return time if time.tzinfo else time.replace(tzinfo=UTC)


def _task_of_flat_row(cells: dict[str, Any], columns: Columns) -> dict[str, Any]:
    """Results are columns here, named after their tags, so they are known by what they hold."""
    spans = {name: found for name, value in cells.items() if (found := _spans_in(value))}
    items = [item for name, found in spans.items() for item in _span_items(name, found)]
    data = {}
    for name, value in cells.items():
        is_filled = value not in (None, "")
        is_choice = plain_name(name) in _CHOICE_COLUMNS or name == columns.chosen.get("sentiment")
        is_of_category = not columns.task.has_spans and columns.task.scheme.category_named(name)
        if name in (results.MARKS_HIDDEN, results.CATEGORIES_SHOWN):
            items += [{"from_name": name, "value": {}}] * is_filled
        elif (
            (name == IMPLICIT_TAG and (PAIR_SIGN in str(value) or not is_filled))
            or (is_of_category and columns.task.scheme.label_named(str(value)))
            or (is_choice and (not spans or value in (NO_ASPECT, UNUSABLE)))
        ):
            items += [{"from_name": name, "value": {"choices": _choices_in(value)}}] * is_filled
        elif name == CATEGORY_TAG and not is_filled:
            continue
        elif name not in spans and name not in _ABOUT_ANNOTATION:
            data[name] = value
    annotation = {"completed_by": cells["annotator"], "updated_at": cells.get("updated_at")}
    annotations = [annotation | {"result": items}] if cells["annotation_id"] else []
    return {"data": data, "annotations": annotations}


def _span_items(column: str, spans: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """With no ids to go by, the nth category at some offsets is that of the nth mark there."""
    seen: Counter[str] = Counter()
    for span in spans:
        seen[place := f"{span.get('start')}-{span.get('end')}"] += 1
        on = MARK_TAG if column == CATEGORY_TAG else column
        yield {"id": f"{on}:{seen[place]}", "from_name": column, "to_name": on, "value": span}


def _choices_in(cell: Any) -> list[str]:
    """Label Studio writes one choice as it is, and several as an object."""
    if isinstance(cell, str) and cell.startswith('{"choices"'):
        cell = json.loads(cell)
    return [*map(str, cell["choices"])] if isinstance(cell, dict) else [str(cell)]


def _spans_in(cell: Any) -> list[dict[str, Any]]:
    if isinstance(cell, str) and cell.startswith("[{"):
        with suppress(ValueError):
            cell = json.loads(cell)
    is_spans = isinstance(cell, list) and all(
        isinstance(x, dict) and ("labels" in x or ("taxonomy" in x and "start" in x)) for x in cell
    )
    return list(cell) if is_spans else []


def write(posts: Iterable[Post], output: Output, file: TextIO) -> None:
    """Tasks for a project with labeler's own labelling config."""
    write_list((_task(post, output.task) for post in posts), file)


def _task(post: Post, task: Task) -> dict[str, Any]:
    result = partial(own_form(task).result, post.text)
    data = {POST_ID_KEY: post.id, "text": post.text, "image": post.image or ""}
    data |= {name: x for name, x in (("caption", post.caption), ("split", post.role)) if x}
    data = with_others(data | {REASON_KEY: ""}, post)
    data.setdefault(CONTEXT_KEY, "")  # Label Studio refuses a task that lacks a key of its config
    record: dict[str, Any] = {"data": data, "annotations": [], "predictions": []}
    if post.aspects is not None:
        record["annotations"] = [{"result": result(post.aspects)}]
    elif post.spans:
        given = result(Aspect(*span, None) for span in post.spans)
        record["predictions"] = [{"model_version": _GIVEN_SPANS, "result": given}]
    if found := record["data"].pop(PREDICTION_KEY, None):
        aspects = (
            Aspect(x["start"] or 0, x["end"] or 0, x.get("sentiment"), x.get("category"))
            for x in found.get("aspects", [found | post.whole_span._asdict()])
        )
        record["predictions"].append({"model_version": found["model"], "result": result(aspects)})
    return record
