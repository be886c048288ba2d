"""The one shape of a post in a written file. Every writer starts from it."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, TextIO

from labeler.core.columns import FIELDS
from labeler.core.posts import Aspect, Post, reading_place
from labeler.core.predictions import PredictedAspect, Prediction
from labeler.core.tasks import Task

PREDICTION_KEY = "model_prediction"
PREDICTED_KEYS = frozenset({"delta", "model", "probabilities", "raw_probabilities"})


@dataclass(slots=True)
class Output:
    """What a writer knows before the first post, and where it reports what it could not hold."""

    task: Task
    other_columns: list[str] = field(default_factory=list)
    losses: list[str] = field(default_factory=list)
    left_out: int = 0
    """Posts that were not written at all."""

    @property
    def columns(self) -> list[str]:
        return [*FIELDS, self.task.label_field, *self.other_columns]

    def lose(self, post: Post, what: str) -> None:
        self.losses.append(f"Post {post.id}: {what}.")

    def cells(self, post: Post) -> list[str]:
        """The post as a table's row. What is not text is written as JSON."""
        record = post_record(post, self.task)
        if self.task.label_field not in record:
            self.lose(post, "its aspects do not fit a sentence project's table")
        return [as_cell(record.get(name)) for name in self.columns]


def as_cell(value: Any) -> str:
    if value is None or isinstance(value, str):
        return str(value or "")
    return json.dumps(value, ensure_ascii=False)


def write_list(records: Iterable[dict[str, Any]], file: TextIO) -> None:
    """As one JSON list, with a record per line."""
    file.write("[")
    for index, record in enumerate(records):
        file.write(("," if index else "") + "\n" + json.dumps(record, ensure_ascii=False))
    file.write("\n]\n")


def post_record(post: Post, task: Task) -> dict[str, Any]:
    record: dict[str, Any] = {"id": post.id, "text": post.text, "image": post.image}
    if post.caption:
        record["caption"] = post.caption
    if post.role:
        record["split"] = post.role
    if task.labels_whole_post and (post.aspects is None or post.sentiment):
        record["sentiment"] = post.sentiment
    else:
        aspects = written_aspects(post)
        record["aspects"] = aspects and [_aspect_record(post.text, each) for each in aspects]
    return with_others(record, post)


def with_others(record: dict[str, Any], post: Post) -> dict[str, Any]:
    """A carried column with a name that the format needs gets `original_` in front."""
    others = (post.extra or {}).items()
    return record | {f"original_{name}" if name in record else name: x for name, x in others}


def written_aspects(post: Post) -> list[Aspect] | None:
    """The label or, for a MASC post that has none yet, its spans."""
    if post.aspects is not None:
        return [*post.aspects]
    return [Aspect(*span, None) for span in post.spans] or None


def predicted_fields(post: Post, prediction: Prediction, model: str, task: Task) -> dict[str, Any]:
    record: dict[str, Any] = {}
    if task.labels_whole_post:
        for whole in prediction.aspects:
            record = {"sentiment": whole.sentiment} | _chances(whole)
    else:
        record["aspects"] = [
            _aspect_record(post.text, aspect) | _chances(found) | {"confidence": found.confidence}
            for aspect, found in with_likeliest(prediction)
        ]
    return record | {"delta": prediction.delta, "model": model}


def with_likeliest(prediction: Prediction) -> list[tuple[Aspect, PredictedAspect]]:
    """Each aspect as a label would have it, in reading order."""
    pairs = ((Aspect(*x.span, x.sentiment, x.category), x) for x in prediction.aspects)
    return sorted(pairs, key=lambda pair: reading_place(pair[0]))


def prediction_record(post: Post, prediction: Prediction, model: str, task: Task) -> dict[str, Any]:
    plain = post_record(task.without_label(post), task)
    return plain | predicted_fields(post, prediction, model, task)


def _chances(aspect: PredictedAspect) -> dict[str, Any]:
    distributions = {
        "probabilities": aspect.probabilities,
        "raw_probabilities": aspect.raw_probabilities,
        "category_probabilities": aspect.categories,
    }
    return {name: dict(each) for name, each in distributions.items() if each}


def _aspect_record(text: str, aspect: Aspect) -> dict[str, Any]:
    record: dict[str, Any] = {"start": None, "end": None}
    if not aspect.is_implicit:
        record = {"start": aspect.start, "end": aspect.end, "text": text[aspect.start : aspect.end]}
    if aspect.category:
        record["category"] = aspect.category
    if aspect.sentiment:
        record["sentiment"] = aspect.sentiment
    return record
