"""The labels that a row has in its own columns."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from labeler.core.claims import Claim, Mark, is_missing
from labeler.core.columns import Plan
from labeler.core.posts import MAX_TEXT_LENGTH
from labeler.core.scheme import Label
from labeler.core.tasks import Task
from labeler.formats import aspect_lists
from labeler.formats.apc import PLACEHOLDER
from labeler.formats.rows import Row


def claims_in(row: Row, plan: Plan, task: Task, *, with_labels: bool) -> list[Claim]:
    """Puts the aspect in the place of any `$T$` in the row's text."""
    cells, read = row.cells, plan.read
    claim = None
    is_by_aspect = "aspect" in read or "category" in read
    if is_by_aspect and not task.has_spans and _names_no_aspect(cells, read):
        claim = Claim(None, cells[read["sentiment"]])
    elif is_by_aspect:
        row.is_one_aspect = True
        if marks := _marks_of_row(cells, read, task):
            claim = Claim(marks)
    elif not with_labels and not task.spans_are_given:
        return []
    elif "aspects" in read and (items := aspect_lists.items_of(cells[read["aspects"]])) is not None:
        claim = aspect_lists.claim_of(items)
        row.is_our_layout = read["aspects"].strip().lower() == "aspects"
        row.is_our_layout &= aspect_lists.are_ours(items)
        claim.sentiment = cells[read["sentiment"]] if "sentiment" in read else None
    elif "sentiment" in read:
        claim = Claim(None, cells[read["sentiment"]])
    if claim is None:
        return []
    if "annotator" in read and not is_missing(name := cells[read["annotator"]]):
        claim.annotator = str(name).strip()
    return [claim]


def _names_no_aspect(cells: dict[str, Any], read: Mapping[str, str]) -> bool:
    """As in `export --per-aspect` of a label that is the whole post's."""
    return all(cells[read[x]] in (None, "") for x in ("aspect", "start", "category") if x in read)


def _marks_of_row(cells: dict[str, Any], read: Mapping[str, str], task: Task) -> list[Mark]:
    words, sentiment, category, start, end, ordinal = (
        cells[read[field]] if field in read else None
        for field in ("aspect", "sentiment", "category", "start", "end", "ordinal")
    )
    is_blank = all(map(is_missing, (words, sentiment))) and words != "NULL"
    if is_blank and (is_missing(category) or not task.has_implicit):
        return []
    text = cells[read["text"]] if "text" in read else None
    if not (isinstance(text, str) and PLACEHOLDER in text and words and str(words).strip()):
        mark = aspect_lists.term_mark(words, sentiment, category, start, end)
        return [mark if ordinal is None else mark._replace(ordinal=ordinal)]
    words, pieces = str(words).strip(), text.split(PLACEHOLDER)
    if len(words) * (len(pieces) - 1) > MAX_TEXT_LENGTH:
        raise ValueError(f"the text may have at most {MAX_TEXT_LENGTH} characters")
    cells[read["text"]] = words.join(pieces)
    marks, position = [], 0
    for piece in pieces[:-1]:
        position += len(piece)
        marks.append(Mark(words, position, None, sentiment, category))
        position += len(words)
    return marks


def check_sentiments(sentiments: list[Label | None], task: Task) -> None:
    """An aspect without a sentiment is a label in MATE, a question in MASC, an error in JMASA."""
    unjudged = sentiments.count(None)
    if 0 < unjudged < len(sentiments):
        raise ValueError("only some of its aspects have a sentiment")
    if unjudged and task.finds_spans and task.judges_sentiment:
        raise ValueError(
            "its aspects have no sentiment, which needs a project made by "
            "`labeler init --task masc` or `--task mate`"
        )


def on_given_spans(data: Row, plan: Plan, task: Task, claims: list[Claim]) -> list[Claim]:
    """For MASC: a Label Studio task's data may give the aspect, and a choice its sentiment."""
    given = claims_in(Row(data.place, dict(data.cells)), plan, task, with_labels=False)
    marks = [mark._replace(sentiment=None) for claim in given for mark in claim.marks or ()]
    if not marks:
        return claims
    judged = [
        replace(x, marks=[marks[0]._replace(sentiment=x.sentiment)])
        if x.sentiment is not None and len(marks) == 1
        else x
        for x in claims
    ]
    return [Claim(marks), *judged]


def predicted_claims(predicted: Any) -> list[Claim]:
    """From a record as `predict` writes it."""
    record = aspect_lists.literal(predicted) if isinstance(predicted, str) else predicted
    if not isinstance(record, dict):
        raise ValueError("its prediction is not an object")
    items = aspect_lists.items_of(record.get("aspects"))
    claim = Claim(None) if items is None else aspect_lists.claim_of(items)
    claim.sentiment, claim.probabilities = record.get("sentiment"), record.get("probabilities")
    claim.annotator = record.get("model")
    return [claim]
