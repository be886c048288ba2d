"""The items of a Label Studio result, as its API and its files both hold them."""

from collections.abc import Iterable, Mapping
from typing import Any

from labeler.core.posts import Span

POST_ID_KEY = "post_id"
REASON_KEY = "why_this_post"
CONTEXT_KEY = "context"
REVIEW_KEY = "labeler_review"

NO_ASPECT = "No aspect"
UNUSABLE = "Unusable"
UNDECIDED = "Undecided"

Item = Mapping[str, Any]


def span_item(tags: tuple[str, str], text: str, span: Span, label: str | None) -> dict[str, Any]:
    """`tags` are the names of the Labels tag and of what it is attached to."""
    value = {"start": span.start, "end": span.end, "text": text[slice(*span)], "labels": [label]}
    return {"from_name": tags[0], "to_name": tags[1], "type": "labels", "value": value}


def choice_item(tags: tuple[str, str], label: str | None) -> dict[str, Any]:
    value = {"choices": [label]}
    return {"from_name": tags[0], "to_name": tags[1], "type": "choices", "value": value}


def choices_in(items: Iterable[Item]) -> set[str]:
    return {choice for item in items for choice in item["value"].get("choices", ())}


def standing_spans(spans: list[Item], choices: set[str]) -> list[Item]:
    """The "No aspect" key dismisses suggestions, but contradicts a span of the annotator's own."""
    if NO_ASPECT not in choices:
        return spans
    if any(span.get("origin") != "prediction" for span in spans):
        raise ValueError(f"it has both spans and {NO_ASPECT!r}")
    return []
