"""Label Studio's tasks and results, to and from our values. Its offsets are code points too."""

import re
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from pydantic import BaseModel

from labeler.core.posts import Aspect, Post, Task, in_reading_order, trimmed_aspect
from labeler.core.predictions import PredictedAspect, Prediction
from labeler.core.studio_results import (
    NO_ASPECT,
    UNUSABLE,
    choice_item,
    choices_in,
    span_item,
    standing_spans,
)
from labeler.studio.layout import Layout

_VERDICT_TAG = "verdict"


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
    updated_at: datetime | None = None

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

    def shown_with(self, annotation: Annotation) -> dict[str, Any] | None:
        """The pre-annotation that an annotation started from."""
        for prediction in self.predictions:
            if prediction.get("id") == annotation.parent_prediction:
                return {key: prediction.get(key) for key in ("model_version", "result")}
        return None


def prediction_result(
    layout: Layout, post: Post, prediction: Prediction | None
) -> list[dict[str, Any]]:
    """Without a prediction, a MASC post still needs its spans."""
    given = post.given_spans if layout.task is Task.MASC else ()
    aspects = prediction.aspects if prediction else [PredictedAspect(*x, {}) for x in given]
    tags = layout.labels_tag, layout.text_tag

    def item(aspect: PredictedAspect) -> dict[str, Any]:
        label = layout.label_for(aspect.sentiment)
        if layout.task is Task.SENTENCE:
            return choice_item(tags, label)
        return span_item(tags, post.text, aspect.span, label)

    return [
        item(aspect)
        | {
            "id": f"aspect{index}",
            "score": round(max(aspect.probabilities.values(), default=aspect.confidence), 3),
        }
        for index, aspect in enumerate(aspects)
    ]


def annotated_aspects(layout: Layout, post: Post, result: Any) -> tuple[Aspect, ...] | None:
    """The label in an annotation's result, or None if the annotator called the post unusable.

    Raises ValueError if the result is no valid label. Label Studio's API accepts any.
    """
    try:
        if layout.task is Task.SENTENCE:
            return _chosen(layout, post, result or [])
        aspects = _aspects(layout, post.text, result or [])
    except (AttributeError, KeyError, TypeError) as error:
        raise ValueError("it is not a list of spans") from error
    if aspects and layout.task.judges_sentiment and not all(each.sentiment for each in aspects):
        raise ValueError("an aspect has no sentiment")
    is_answer = aspects is not None and not layout.task.finds_spans and post.spans
    if is_answer and tuple(each.span for each in aspects or ()) != post.spans:
        raise ValueError("its spans are not the ones that came with the post")
    return aspects


def _chosen(
    layout: Layout, post: Post, result: Sequence[Mapping[str, Any]]
) -> tuple[Aspect, ...] | None:
    chosen = choices_in(x for x in result if x.get("from_name") == layout.labels_tag)
    if UNUSABLE in chosen:
        return None
    if len(chosen) != 1:
        raise ValueError("it does not choose one sentiment")
    return (Aspect(*post.whole_span, layout.sentiments[chosen.pop()]),)


def _aspects(
    layout: Layout, text: str, result: Sequence[Mapping[str, Any]]
) -> tuple[Aspect, ...] | None:
    verdicts = choices_in(x for x in result if x.get("from_name") == _VERDICT_TAG)
    if UNUSABLE in verdicts:
        return None
    labelled = [item for item in result if item.get("type") == "labels"]
    spans = [item for item in labelled if item.get("from_name") == layout.labels_tag]
    if labelled and not spans and NO_ASPECT not in verdicts:
        raise ValueError("its spans belong to another tag, so it may answer another question")
    kept = standing_spans(spans, verdicts)
    return in_reading_order(_aspect(layout, text, span["value"]) for span in kept)


def _aspect(layout: Layout, text: str, value: Mapping[str, Any]) -> Aspect:
    meant = {layout.sentiments[label] for label in value["labels"]}
    if len(meant) != 1:
        raise ValueError(f"the labels {value['labels']} are not one sentiment")
    return trimmed_aspect(text, value["start"], value["end"], meant.pop())
