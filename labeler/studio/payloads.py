"""Label Studio's tasks and results, to and from our values. Its offsets are code points too."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from itertools import pairwise
from typing import Any

from pydantic import BaseModel

from labeler.core.claims import Claim
from labeler.core.label_reader import LabelReader
from labeler.core.locating import located
from labeler.core.picks import quoted
from labeler.core.posts import IMPLICIT, Aspect, Post, Span
from labeler.core.predictions import Prediction
from labeler.core.studio_form import Option, label_noun
from labeler.core.studio_results import (
    CONTEXT_KEY,
    OUR_KEYS,
    OWN_MARK,
    RETURNED_KEY,
    claim_of,
    regions_of,
    whole_post_answers,
)
from labeler.studio.layout import Layout

_MALFORMED = (AttributeError, LookupError, TypeError)
Result = list[dict[str, Any]]


class Annotation(BaseModel):
    id: int
    result: Any
    """Required: were it missing from a reply, the post would pass for one with no aspects."""
    was_cancelled: bool = False
    """A skip. Its result still holds the predicted spans."""
    created_username: str | None = None
    """`name email, user id`. The other fields about the annotator differ by endpoint."""
    lead_time: float | None = None
    parent_prediction: int | None = None
    created_at: datetime | None = None
    updated_at: datetime | None = None
    updated_by: int | None = None
    """The id of the user who saved it last."""
    ground_truth: bool = False
    """The star."""

    @property
    def annotator(self) -> str | None:
        email = re.search(r"(\S+), \d+$", self.created_username or "")
        return email[1] if email else self.created_username


class StudioTask(BaseModel):
    id: int = 0
    data: dict[str, Any]
    overlap: int | None = None
    """How many annotators Label Studio gives it to."""
    annotations: list[Annotation] = []
    predictions: list[dict[str, Any]] = []
    created_at: datetime | None = None

    @property
    def is_skipped(self) -> bool:
        """A post that we return to one annotator comes with a skip for each of the others."""
        owner = self.data.get(RETURNED_KEY)
        return any(
            x.was_cancelled and (not owner or x.annotator == owner) for x in self.annotations
        )

    def notes(self, layout: Layout) -> dict[str, str]:
        """What we wrote in its data, and its picture's key if that is empty."""
        keys = (x for x in OUR_KEYS if x != CONTEXT_KEY or layout.shows_context)
        notes = {x: note for x in keys if isinstance(note := self.data.get(x), str) and note}
        if layout.image_key and self.data.get(layout.image_key) == "":
            notes[layout.image_key] = ""
        return notes

    def shown_with(self, annotation: Annotation) -> dict[str, Any] | None:
        """The pre-annotation that an annotation started from."""
        for prediction in self.predictions:
            if prediction.get("id") == annotation.parent_prediction:
                return {key: prediction.get(key) for key in ("model_version", "result")}
        return None


def prediction_result(layout: Layout, post: Post, prediction: Prediction | None) -> Result:
    """Without a prediction, a MASC post still needs its spans."""
    if prediction is None:
        return label_result(layout, layout.task.without_label(post))
    named = {f"aspect{number}": x for number, x in enumerate(prediction.aspects)}
    aspects = ((name, Aspect(*x.span, x.sentiment, x.category)) for name, x in named.items())
    result = layout.form.named_result(post.text, aspects)
    for item in result:
        found = named[item["id"]]
        item["score"] = round(max(found.probabilities.values(), default=found.confidence), 3)
    return result


def label_result(layout: Layout, post: Post) -> Result:
    """The post's label or, if it has none, the spans that came with it."""
    given = post.spans if layout.task.spans_are_given else ()
    return layout.form.result(post.text, post.aspects or [Aspect(*span, None) for span in given])


def result_as_left(layout: Layout, post: Post, result: Any) -> Result:
    """An invalid annotation's marks and implicit aspects, as far as the screen can show them."""
    task, scheme = layout.task, layout.task.scheme

    def aspect(span: Span, category: str | None, label: str) -> Aspect:
        return Aspect(*span, scheme.label_named(label), scheme.category_named(category or ""))

    marks: list[tuple[Aspect, bool]] = []
    with suppress(*_MALFORMED):
        items = [x for x in _with_our_names(layout, result) if x.get("from_name") in _tags(layout)]
        marks = [
            (aspect(Span(x.start, x.end), *opinion), x.is_suggestion)
            for x in regions_of(items, task)
            if type(x.start) is type(x.end) is int and 0 <= x.start < x.end <= len(post.text)
            for opinion in x.opinions(task)
        ]
        implicit, _ = whole_post_answers(items, task)
        marks += [(aspect(IMPLICIT, x.category, x.sentiment), False) for x in implicit]
    if task.spans_are_given:  # its screen has no way to draw a mark that was removed
        marks = [
            (each, False)
            for span in post.given_spans
            for each in [x for x, _ in marks if x.span == span] or [Aspect(*span, None)]
        ]
    named = ((f"{'' if suggested else OWN_MARK}{n}", x) for n, (x, suggested) in enumerate(marks))
    return layout.form.named_result(post.text, named)


def _tags(layout: Layout) -> set[str]:
    return {layout.labels_tag, *(option.tag for option in layout.meanings)}


def _with_our_names(layout: Layout, result: Any) -> Result:
    """Only the config tells what an alias means, or a label that the user had to name."""
    items = []
    for item in result or ():
        value = dict(item.get("value", {}))
        for kind in {"labels", "choices"} & value.keys():
            options = (Option(item.get("from_name"), kind, x) for x in value[kind] or ())
            value[kind] = [layout.our_name(x) for x in options]
        items.append(item | {"value": value})
    return items


def annotated_aspects(layout: Layout, post: Post, result: Any) -> tuple[Aspect, ...] | None:
    """The label in an annotation's result, or None if the annotator called the post unusable.

    Raises ValueError, in words for the annotator, if the result is no valid label.
    """
    task = layout.task
    try:
        items = _with_our_names(layout, result)
        claim = claim_of(items, tags=_tags(layout), task=task, text=post.text)
    except _MALFORMED as error:
        raise ValueError("it is not a list of spans") from error
    opinion = LabelReader(task, {}).opinion(post, claim)
    if opinion and not opinion.problem:
        return opinion.aspects
    cause = opinion.problem if opinion else f"it gives no {label_noun(task)}"
    with suppress(ValueError):  # a span that does not fit the text, which `cause` tells of
        cause = next(_faults_on_screen(layout, post, claim), cause)
    raise ValueError(cause)


def _faults_on_screen(layout: Layout, post: Post, claim: Claim) -> Iterator[str]:
    """The slips that an annotator can make, by the words that they see and not by offsets."""
    task, text, noun = layout.task, post.text, label_noun(layout.task)
    if claim.marks is None or (claim.problem and not claim.marks) or not task.has_spans:
        return
    explicit = (x for x in claim.marks if not x.is_implicit)
    marks = sorted({(located(text, x), x.category or "", str(x.sentiment)) for x in explicit})
    spans = {span for span, *_ in marks}
    for span in post.spans if task.spans_are_given else ():
        if span not in spans:
            yield f"the mark on {quoted(text, span)} was removed, and every mark must stay"
    bare = [
        x.option.value for x in layout.tags.marking if not x.label and None in layout.form.labels
    ]
    for span, _, name in marks if task.judges_sentiment else ():
        if not name or name in bare:
            yield f"{quoted(text, span)} has no {noun}"
    for (first, category, _), (second, other, _) in pairwise(marks):
        if first != second or not task.categories:
            if second.start < first.end:
                yield f"the marks on {quoted(text, first)} and {quoted(text, second)} overlap"
        elif category and category == other:
            yield f"{quoted(text, first)} has two {noun}s for {category}"
