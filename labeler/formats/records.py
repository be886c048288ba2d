"""The one shape of a post in a file. Every reader yields it, and every writer starts from it."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Annotated, Any, TextIO

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from labeler.posts import (
    MAX_TEXT_LENGTH,
    Aspect,
    Post,
    Role,
    Sentiment,
    TaskKind,
    in_reading_order,
    is_storable,
    sentiment_named,
    trimmed_aspect,
)
from labeler.predictions import PredictedAspect, Prediction

Row = tuple[str, Any]
"""A place in a file, such as "row 7", and what was read there."""


class RowError(Exception):
    """A problem at one place in a file. Its message lacks only the file's name."""


@contextmanager
def at_row(place: str) -> Iterator[None]:
    try:
        yield
    except UnicodeDecodeError:
        raise  # the whole file's problem
    except ValidationError as error:
        problem = error.errors()[0]
        field = ".".join(map(str, problem["loc"]))
        raise RowError(f"{place}: {field}: {problem['msg']}. Correct it and try again.") from None
    except json.JSONDecodeError as error:
        raise RowError(f"{place}: {_json_problem(error)}. Correct it and try again.") from None
    except (ValueError, RecursionError) as error:
        raise RowError(f"{place}: {error}. Correct it and try again.") from None


def read_json(file: TextIO) -> Any:
    try:
        return json.load(file)
    except json.JSONDecodeError as error:
        hint = " If it has a post per line, name it .jsonl." if error.msg == "Extra data" else ""
        raise RowError(f"line {error.lineno}: {_json_problem(error)}.{hint}") from None
    except RecursionError:
        raise RowError("line 1: the JSON is nested too deeply to be posts.") from None


def _json_problem(error: json.JSONDecodeError) -> str:
    return f"not valid JSON ({error.msg}, column {error.colno})"


def _stripped(value: Any) -> Any:
    return value.strip() or None if isinstance(value, str) else value


def _lower_case(value: Any) -> Any:
    return _stripped(value.lower()) if isinstance(value, str) else value


class _AspectRecord(BaseModel):
    start: int
    end: int
    sentiment: Annotated[str | None, BeforeValidator(_stripped)] = None
    text: str | None = None


class _PostRecord(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    text: str = Field(max_length=MAX_TEXT_LENGTH)
    id: Annotated[str | None, BeforeValidator(_stripped)] = Field(None, max_length=500)
    image: Annotated[str | None, BeforeValidator(_stripped)] = Field(None, max_length=4000)
    caption: Annotated[str | None, BeforeValidator(_stripped)] = Field(None, max_length=4000)
    split: Annotated[Role | None, BeforeValidator(_lower_case)] = None
    aspects: list[_AspectRecord] | None = None
    sentiment: Annotated[str | None, BeforeValidator(_stripped)] = None


FIELDS = ("id", "text", "image", "caption", "split", "aspects")
SENTENCE_FIELDS = (*FIELDS[:-1], "sentiment")


def fields_of(task: TaskKind) -> tuple[str, ...]:
    return SENTENCE_FIELDS if task is TaskKind.SENTENCE else FIELDS


def parse_record(record: Any, task: TaskKind, *, with_labels: bool) -> tuple[Post, set[str]]:
    """Return the post and the keys that went unused. Raises ValueError for a bad record."""
    if not isinstance(record, dict):
        raise ValueError('a post must be an object such as {"text": "Loved Paris"}')
    values = {key.strip().lower(): value for key, value in record.items()}
    unused = values.keys() - fields_of(task)
    if task is not TaskKind.SENTENCE or not with_labels:
        values["sentiment"] = None
    if not with_labels and task is not TaskKind.MASC:
        values["aspects"] = None
    elif with_labels and "delta" in values:
        raise ValueError("these are predictions, which are never labels: add --unlabelled")
    elif isinstance(values.get("aspects"), str):
        values["aspects"] = json.loads(values["aspects"].strip() or "null")
    for name in FIELDS:
        if isinstance(value := values.get(name), str) and not is_storable(value):
            raise ValueError(f"the {name} holds a NUL character, or half of a cut emoji")
    parsed = _PostRecord.model_validate(values)
    if not parsed.text.strip():
        raise ValueError("the text is empty")
    aspects = None
    if parsed.aspects is not None:
        aspects = in_reading_order(
            _aspect(parsed.text, each, with_labels) for each in parsed.aspects
        )
    post = Post(
        id=parsed.id or "",
        text=parsed.text,
        image=parsed.image,
        caption=parsed.caption,
        role=parsed.split,
        aspects=aspects,
    )
    if task is not TaskKind.SENTENCE:
        return _for_task(post, task, with_labels), unused
    if parsed.sentiment:
        return post.with_sentiment(_sentiment(parsed.sentiment)), unused
    # The Twitter format can hold a post's sentiment only as an aspect that spans it.
    return (post, unused - {"aspects"}) if post.sentiment else (post.without_label(task), unused)


def _for_task(post: Post, task: TaskKind, with_labels: bool) -> Post:
    """An aspect without a sentiment is a label in MATE, a question in MASC, an error in JMASA."""
    if post.aspects is None:
        if task.finds_spans:
            return post
        raise ValueError("it has no aspects, and in a masc project they come with the post")
    unjudged = sum(aspect.sentiment is None for aspect in post.aspects)
    if 0 < unjudged < len(post.aspects):
        raise ValueError("only some of its aspects have a sentiment")
    if unjudged and task is TaskKind.JMASA:
        raise ValueError(
            "its aspects have no sentiment, which needs a project made by "
            "`labeler init --task masc` or `--task mate`"
        )
    if task.finds_spans:
        return post
    question = post.without_label(task)
    return question if unjudged or not with_labels else replace(question, aspects=post.aspects)


def _sentiment(name: str) -> Sentiment:
    sentiment = sentiment_named(name)
    if sentiment is None:
        raise ValueError(f"the sentiment {name!r} is not POS, NEU or NEG")
    return sentiment


def _aspect(text: str, record: _AspectRecord, with_labels: bool) -> Aspect:
    sentiment = _sentiment(record.sentiment) if with_labels and record.sentiment else None
    aspect = trimmed_aspect(text, record.start, record.end, sentiment)
    found = text[aspect.start : aspect.end]
    if record.text is not None and record.text.strip() != found:
        raise ValueError(
            f"the span {record.start}-{record.end} holds {found!r}, not {record.text!r} "
            "(offsets count code points, and the end is exclusive)"
        )
    return aspect


def post_record(post: Post, task: TaskKind) -> dict[str, Any]:
    record: dict[str, Any] = {"id": post.id, "text": post.text, "image": post.image}
    if post.caption:
        record["caption"] = post.caption
    if post.role:
        record["split"] = post.role
    if task is TaskKind.SENTENCE and (post.aspects is None or post.sentiment):
        return record | {"sentiment": post.sentiment}
    aspects = written_aspects(post)
    record["aspects"] = aspects and [_aspect_record(post.text, aspect) for aspect in aspects]
    return record


def written_aspects(post: Post) -> list[Aspect] | None:
    """The label or, for a MASC post that has none yet, its spans."""
    if post.aspects is not None:
        return [*post.aspects]
    return [Aspect(*span, None) for span in post.spans] or None


def prediction_record(
    post: Post, prediction: Prediction, model: str, task: TaskKind
) -> dict[str, Any]:
    record = post_record(post.without_label(task), task)
    if task is TaskKind.SENTENCE:
        for whole in prediction.aspects:
            record |= {"sentiment": whole.sentiment} | _chances(whole)
    else:
        record["aspects"] = [
            _aspect_record(post.text, aspect) | _chances(found) | {"confidence": found.confidence}
            for aspect, found in zip(prediction.likeliest, prediction.aspects, strict=True)
        ]
    return record | {"delta": prediction.delta, "model": model}


def _chances(aspect: PredictedAspect) -> dict[str, Any]:
    both = {"probabilities": aspect.probabilities, "raw_probabilities": aspect.raw_probabilities}
    return {name: dict(each) for name, each in both.items() if each}


def _aspect_record(text: str, aspect: Aspect) -> dict[str, Any]:
    span = {"start": aspect.start, "end": aspect.end, "text": text[aspect.start : aspect.end]}
    return span | ({"sentiment": aspect.sentiment} if aspect.sentiment else {})
