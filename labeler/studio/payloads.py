"""Label Studio's tasks and results, to and from our values. Its offsets are code points too."""

import re
from datetime import datetime
from typing import Any

from pydantic import BaseModel

from labeler.core.claims import LabelReader
from labeler.core.posts import Aspect, Post
from labeler.core.predictions import PredictedAspect, Prediction
from labeler.core.studio_results import (
    choice_item,
    claim_of,
    span_item,
)
from labeler.studio.layout import Layout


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
    given = post.given_spans if layout.task.spans_are_given else ()
    aspects = prediction.aspects if prediction else [PredictedAspect(*x, {}) for x in given]
    tags = layout.labels_tag, layout.text_tag

    def item(aspect: PredictedAspect) -> dict[str, Any]:
        label = layout.label_for(aspect.sentiment)
        if layout.task.labels_whole_post:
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
        claim = claim_of(result or [], tag=layout.labels_tag)
    except (AttributeError, KeyError, TypeError) as error:
        raise ValueError("it is not a list of spans") from error
    names = {name: label for name, label in layout.sentiments.items() if label}
    opinion = LabelReader(layout.task, names).opinion(post, claim)
    if opinion is None or opinion.problem:
        raise ValueError(opinion.problem if opinion else "it gives no sentiment")
    return opinion.aspects
