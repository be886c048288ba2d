"""Label Studio's files: tasks in JSON, and JSON-MIN and CSV, with a row per annotation."""

import json
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, TextIO

from labeler.core import studio_results as results
from labeler.core.claims import Claim
from labeler.core.posts import Post, Span
from labeler.core.studio_results import CONTEXT_KEY, POST_ID_KEY, REASON_KEY, REVIEW_KEY
from labeler.core.tasks import Task
from labeler.formats import jsonl
from labeler.formats.columns import USUAL, plain_name
from labeler.formats.output import PREDICTION_KEY, Output, with_others
from labeler.formats.rows import Row

_ABOUT_ANNOTATION = {"id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time"}
_GIVEN_SPANS = "given spans"


def unpacked(row: Row) -> Row:
    """A task's data and its annotations. Any other row is returned as it is."""
    cells = row.cells
    if not isinstance(cells, dict):
        return row
    try:
        if isinstance(cells.get("data"), dict) and "text" not in cells:
            return Row(row.place, _post_data(cells["data"]), _claims(cells))
        if "annotation_id" in cells and "annotator" in cells:
            return _flat(row.place, cells)
    except (AttributeError, KeyError, TypeError):
        raise ValueError("it is not a task as Label Studio exports them") from None
    return row


def _post_data(data: dict[str, Any]) -> dict[str, Any]:
    """Without what labeler put there. A task's own id is not used: another project has it too."""
    ours = {REASON_KEY, CONTEXT_KEY, REVIEW_KEY} if REASON_KEY in data else set()
    return {name: value for name, value in data.items() if name not in ours}


def _claims(task: dict[str, Any]) -> list[Claim]:
    answers = (x for x in task.get("annotations") or () if not x.get("was_cancelled"))
    claims = [
        results.claim_of(
            each["result"] or [], None if REVIEW_KEY in task["data"] else _annotator(each)
        )
        for each in sorted(answers, key=lambda each: each.get("updated_at") or "")
    ]
    predictions = (x for x in task.get("predictions") or () if isinstance(x, dict))
    given = (x for x in predictions if x.get("model_version") == _GIVEN_SPANS)
    return claims or [results.claim_of(each["result"], None) for each in given]


def _annotator(annotation: dict[str, Any]) -> str | None:
    who = annotation.get("completed_by")
    who = who.get("email") or who.get("id") if isinstance(who, dict) else who
    return str(who) if who else None


def _flat(place: str, cells: dict[str, Any]) -> Row:
    """Results are columns here, named after their tags, so they are known by what they hold."""
    data = {}
    items: list[results.Item] = []
    for name, value in cells.items():
        if spans := _spans_in(value):
            items += [{"type": "labels", "value": span} for span in spans]
        elif plain_name(name) in USUAL["sentiment"] | {"sentiment", "verdict"}:
            items += [{"value": {"choices": [str(value)]}}] if value else []
        elif name not in _ABOUT_ANNOTATION and (value or name == REASON_KEY):
            data[name] = value
    annotator = None if data.get(REVIEW_KEY) else _annotator({"completed_by": cells["annotator"]})
    return Row(
        place,
        _post_data(data),
        [results.claim_of(items, annotator)] if cells["annotation_id"] else [],
    )


def _spans_in(cell: Any) -> list[dict[str, Any]]:
    if isinstance(cell, str) and cell.startswith("[{"):
        with suppress(ValueError):
            cell = json.loads(cell)
    is_spans = isinstance(cell, list) and all(isinstance(x, dict) and "labels" in x for x in cell)
    return list(cell) if is_spans else []


def write(posts: Iterable[Post], output: Output, file: TextIO) -> None:
    """Tasks for a project with labeler's own labelling config."""
    jsonl.write_list((_task(post, output.task) for post in posts), file)


def _task(post: Post, task: Task) -> dict[str, Any]:
    def result(marks: Iterable[tuple[Span, str | None]]) -> list[dict[str, Any]]:
        if task.labels_whole_post:
            return [results.choice_item(("sentiment", "text"), label) for _, label in marks]
        unjudged = task.bare_span_label
        return [
            results.span_item(
                ("aspect", "text"), post.text, span, (task.judges_sentiment and label) or unjudged
            )
            for span, label in marks
        ]

    data = {POST_ID_KEY: post.id, "text": post.text, "image": post.image or ""}
    data |= {name: x for name, x in (("caption", post.caption), ("split", post.role)) if x}
    # Label Studio refuses a task that lacks a key of its config.
    for name in (CONTEXT_KEY, REASON_KEY):
        data[name] = ""
    record: dict[str, Any] = {"data": with_others(data, post), "annotations": [], "predictions": []}
    if post.aspects is not None:
        record["annotations"] = [{"result": result((x.span, x.sentiment) for x in post.aspects)}]
    elif post.spans:
        given = result((span, None) for span in post.spans)
        record["predictions"] = [{"model_version": _GIVEN_SPANS, "result": given}]
    if found := record["data"].pop(PREDICTION_KEY, None):
        aspects = found.get("aspects", [found | {"start": 0, "end": 0}])
        marks = ((Span(x["start"], x["end"]), x.get("sentiment")) for x in aspects)
        record["predictions"].append({"model_version": found["model"], "result": result(marks)})
    return record
