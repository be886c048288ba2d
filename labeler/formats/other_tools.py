"""The exports of Prodigy and doccano, and PyABSA's JSON Lines."""

from collections import Counter
from typing import Any

from labeler.core import studio_results
from labeler.core.claims import Claim, Dropped
from labeler.core.tasks import Task
from labeler.formats import aspect_lists
from labeler.formats.rows import Row

_SPAN_KEYS = ("label", "labels", "spans", "entities")
KEYS = frozenset({*_SPAN_KEYS, "answer"})
"""A record with none of these is from none of the tools."""
_PRODIGY_PARTS = {"answer", "spans", "tokens", "label", "accept", "options", "config", "relations"}
_UNUSED_ANSWERS = {"reject": Dropped.REJECTED, "ignore": Dropped.SKIPS}


def unpack(row: Row, task: Task, dropped: Counter[Dropped]) -> None:
    """Turn the row's labels into claims. Any other row is left as it is."""
    cells = row.cells
    is_prodigy = not cells.keys().isdisjoint(("_input_hash", "spans", "label", "accept"))
    if is_prodigy and cells.get("answer") in ("accept", *_UNUSED_ANSWERS):
        _unpack_prodigy(row, task, dropped)
        return
    for key in _SPAN_KEYS:
        value = cells.get(key)
        if isinstance(value, list) and (claims := _claims(value, key, cells, task)) is not None:
            row.cells = {name: x for name, x in cells.items() if name not in (key, "relations")}
            row.claims = claims
            return


def _claims(items: list[Any], key: str, cells: dict[str, Any], task: Task) -> list[Claim] | None:
    """None if the list holds something else, such as tags."""
    if key == "entities" and "relations" not in cells:
        return None
    if not items:  # doccano writes this for a text that nobody has opened yet
        return None if key != "label" and "sentiment" in cells else []
    if all(isinstance(x, dict) and "aspect" in x and "polarity" in x for x in items):
        return [aspect_lists.claim_of(items)]
    spans = [*map(_span, items)]
    return (
        [studio_results.claim_of([{"value": x} for x in spans], task=task)] if all(spans) else None
    )


def _span(item: Any) -> dict[str, Any] | None:
    """As Label Studio would give it, so that one rule tells aspects from opinion words."""
    if isinstance(item, dict) and "label" in item:
        item = [*(item.get(x, item.get(f"{x}_offset")) for x in ("start", "end")), item["label"]]
    is_triple = isinstance(item, list) and len(item) == 3
    if not is_triple or not all(str(x).removesuffix(".0").isdecimal() for x in item[:2]):
        return None
    return {"start": item[0], "end": item[1], "labels": [str(item[2])]}


def _unpack_prodigy(row: Row, task: Task, dropped: Counter[Dropped]) -> None:
    cells, claims = row.cells, []
    if cells["answer"] in _UNUSED_ANSWERS:
        dropped[_UNUSED_ANSWERS[cells["answer"]]] += 1
    else:
        spans = cells.get("spans") or []
        [claim] = _claims(spans, "spans", cells, task) or [Claim()]
        claim.sentiment = cells.get("accept") or cells.get("label")
        if spans and not (claim.marks or claim.left_out or claim.problem):
            claim.problem = "its spans have no start, end and label"
        elif not spans and ("accept" in cells or "label" in cells):
            claim.marks = None
        claim.annotator = cells.get("_annotator_id") or cells.get("_session_id")
        claims.append(claim)
    rest = {x: y for x, y in cells.items() if x not in _PRODIGY_PARTS and not x.startswith("_")}
    row.cells, row.claims, row.answer_to = rest, claims, cells.get("_input_hash")
