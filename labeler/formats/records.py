"""Checking a post's fields, whichever file they came from."""

import json
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from labeler.core.claims import LabelReader, Mark, located
from labeler.core.posts import (
    MAX_ASPECTS,
    MAX_TEXT_LENGTH,
    Aspect,
    Post,
    Role,
    in_reading_order,
    is_storable,
)
from labeler.core.tasks import Task

_ROUNDED = re.compile(r"\d([.,]\d+)?[eE]\+\d+")
_DEEPEST = 50
_DEV_NAMES = ("val", "valid", "validation")


def _stripped(value: Any) -> Any:
    return value.strip() or None if isinstance(value, str) else value


def _role_name(value: Any) -> Any:
    name = _stripped(value.lower()) if isinstance(value, str) else value
    return Role.DEV if name in _DEV_NAMES else name


class _AspectRecord(BaseModel):
    start: int | None = None
    end: int | None = None
    sentiment: str | int | None = None
    text: str | None = None


class _PostRecord(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    text: str = Field(max_length=MAX_TEXT_LENGTH)
    id: Annotated[str | None, BeforeValidator(_stripped)] = Field(None, max_length=500)
    image: Annotated[str | None, BeforeValidator(_stripped)] = Field(None, max_length=4000)
    caption: Annotated[str | None, BeforeValidator(_stripped)] = Field(None, max_length=4000)
    split: Annotated[Role | None, BeforeValidator(_role_name)] = None
    aspects: list[_AspectRecord] | None = Field(None, max_length=MAX_ASPECTS)


def parse_record(
    fields: dict[str, Any], task: Task, labels: LabelReader, *, with_labels: bool
) -> Post:
    """The post with its `aspects`, which are our own layout and so must be right.

    Raises ValueError for a bad record.
    """
    if not with_labels and not task.spans_are_given:
        fields["aspects"] = None
    elif isinstance(fields.get("aspects"), str):
        fields["aspects"] = json.loads(fields["aspects"].strip() or "null")
    for name, value in fields.items():
        if isinstance(value, str) and not is_storable(value):
            raise ValueError(f"the {name} holds a NUL character, or half of a cut emoji")
    parsed = _PostRecord.model_validate(fields)
    if not parsed.text.strip():
        raise ValueError("the text is empty")
    if parsed.id and _ROUNDED.fullmatch(parsed.id):
        raise ValueError(
            f"the id {parsed.id} was rounded by a spreadsheet, so save ids as text, "
            "or do without them with --id-column ''"
        )
    post = Post(parsed.id or "", parsed.text, parsed.image, None, parsed.caption, parsed.split)
    if parsed.aspects is None:
        return post
    aspects = (
        Aspect(
            *located(post.text, Mark(each.text, each.start, each.end)),
            labels.sentiment(each.sentiment) if with_labels else None,
        )
        for each in parsed.aspects
    )
    return _for_task(replace(post, aspects=in_reading_order(aspects)), task, with_labels)


def _for_task(post: Post, task: Task, with_labels: bool) -> Post:
    """An aspect without a sentiment is a label in MATE, a question in MASC, an error in JMASA."""
    aspects = post.aspects or ()
    unjudged = sum(aspect.sentiment is None for aspect in aspects)
    if 0 < unjudged < len(aspects):
        raise ValueError("only some of its aspects have a sentiment")
    if unjudged and task.finds_spans and task.judges_sentiment:
        raise ValueError(
            "its aspects have no sentiment, which needs a project made by "
            "`labeler init --task masc` or `--task mate`"
        )
    if not task.spans_are_given:
        return post
    question = task.without_label(post)
    return question if unjudged or not with_labels else replace(question, aspects=aspects)


def carried(cells: Mapping[str, Any]) -> dict[str, Any] | None:
    """A row's other columns, as JSON can hold them. Empty cells are left out."""
    kept = {name: value for name, value in cells.items() if value is not None and value != ""}
    if not all(isinstance(x, str) and is_storable(x) for pair in kept.items() for x in pair):
        _check_depth(kept)
        text = json.dumps(kept, default=str, ensure_ascii=False).encode(errors="replace")
        plain = json.loads(text, parse_constant=lambda _: None)
        kept = {name: value for name, value in plain.items() if value is not None}
    return kept or None


def _check_depth(value: Any) -> None:
    level = [value]
    for _ in range(_DEEPEST + 1):
        nested = (
            x.values() if isinstance(x, dict) else x for x in level if isinstance(x, dict | list)
        )
        if not (level := [each for inner in nested for each in inner]):
            return
    raise ValueError(f"it is nested more than {_DEEPEST} deep")
