"""Label Studio's tasks and results, to and from our values. Its offsets are code points too."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from itertools import pairwise
from typing import Any

from pydantic import BaseModel

from labeler.core.claims import Claim, LabelReader, located
from labeler.core.picks import quoted
from labeler.core.posts import Aspect, Post, Span
from labeler.core.predictions import Prediction
from labeler.core.scheme import Label
from labeler.core.studio_results import (
    CONTEXT_KEY,
    OUR_KEYS,
    OWN_MARK,
    RETURNED_KEY,
    choice_item,
    claim_of,
    regions_of,
    span_item,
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
    return [
        item | {"score": round(max(x.probabilities.values(), default=x.confidence), 3)}
        for number, x in enumerate(prediction.aspects)
        for item in _items(layout, post, x.span, x.sentiment, f"aspect{number}")
    ]


def label_result(layout: Layout, post: Post) -> Result:
    """The post's label or, if it has none, the spans that came with it."""
    given = post.spans if layout.task.spans_are_given else ()
    aspects = post.aspects or [Aspect(*span, None) for span in given]
    return [
        item
        for number, x in enumerate(aspects)
        for item in _items(layout, post, x.span, x.sentiment, f"aspect{number}")
    ]


def result_as_left(layout: Layout, post: Post, result: Any) -> Result:
    """An invalid annotation's marks, as far as the screen can show them."""
    marks = []
    with suppress(*_MALFORMED):
        marks = [
            (Span(x.start, x.end), layout.sentiments.get(x.sentiment), x.is_suggestion)
            for x in regions_of(y for y in result if y.get("from_name") in _tags(layout))
            if type(x.start) is type(x.end) is int and 0 <= x.start < x.end <= len(post.text)
        ]
    if layout.task.spans_are_given:  # its screen has no way to draw a mark that was removed
        judged = {span: sentiment for span, sentiment, _ in marks}
        marks = [(span, judged.get(span), False) for span in post.given_spans]
    return [
        item
        for n, (span, sentiment, is_suggestion) in enumerate(marks)
        for item in _items(layout, post, span, sentiment, f"{'' if is_suggestion else OWN_MARK}{n}")
    ]


def _items(layout: Layout, post: Post, span: Span, meant: Label | None, name: str) -> Result:
    """Those of one aspect. Label Studio would refuse the lot for a label that it does not have."""
    task, tags = layout.task, (layout.labels_tag, layout.text_tag)
    label = layout.label_for(meant if task.judges_sentiment else None)
    if label is None:
        return []
    if task.labels_whole_post:
        return [choice_item(tags, label) | {"id": name}]
    if layout.region_choices_tag is None or meant is None:
        return [span_item(tags, post.text, span, label) | {"id": name}]
    mark = span_item(tags, post.text, span, layout.label_for(None))
    choice = choice_item((layout.region_choices_tag, layout.text_tag), label)
    choice["value"] |= {key: value for key, value in mark["value"].items() if key != "labels"}
    return [mark | {"id": name}, choice | {"id": name}]


def _tags(layout: Layout) -> list[str]:
    return [*filter(None, (layout.labels_tag, layout.region_choices_tag))]


def annotated_aspects(layout: Layout, post: Post, result: Any) -> tuple[Aspect, ...] | None:
    """The label in an annotation's result, or None if the annotator called the post unusable.

    Raises ValueError, in words for the annotator, if the result is no valid label.
    """
    try:
        claim = claim_of(result or [], tags=_tags(layout), text=post.text)
    except _MALFORMED as error:
        raise ValueError("it is not a list of spans") from error
    names = {name: label for name, label in layout.sentiments.items() if label}
    opinion = LabelReader(layout.task, names).opinion(post, claim)
    if opinion and not opinion.problem:
        return opinion.aspects
    cause = opinion.problem if opinion else "it gives no sentiment"
    with suppress(ValueError):  # a span that does not fit the text, which `cause` tells of
        cause = next(_faults_on_screen(layout, post, claim), cause)
    raise ValueError(cause)


def _faults_on_screen(layout: Layout, post: Post, claim: Claim) -> Iterator[str]:
    """The slips that an annotator can make, by the words that they see and not by offsets."""
    if claim.problem or claim.marks is None or layout.task.labels_whole_post:
        return
    marks = sorted({(located(post.text, x), str(x.sentiment)) for x in claim.marks})
    spans = [span for span, _ in marks]
    for span in post.spans if layout.task.spans_are_given else ():
        if span not in spans:
            yield f"the mark on {quoted(post.text, span)} was removed, and every mark must stay"
    for first, second in pairwise(spans):
        if second.start < first.end:
            yield f"the marks on {quoted(post.text, first)} and {quoted(post.text, second)} overlap"
    for span, name in marks if layout.task.judges_sentiment else ():
        if not name or layout.sentiments.get(name, name) is None:
            yield f"{quoted(post.text, span)} has no sentiment"
