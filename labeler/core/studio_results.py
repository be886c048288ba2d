"""The items of a Label Studio result, as its API and its files both hold them."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from labeler.core.claims import Claim, Mark
from labeler.core.posts import Span
from labeler.core.scheme import SCHEME
from labeler.core.tasks import UNDECIDED

POST_ID_KEY = "post_id"
REASON_KEY = "why_this_post"
CONTEXT_KEY = "context"
REVIEW_KEY = "labeler_review"

NO_ASPECT = "No aspect"
UNUSABLE = "Unusable"

Item = Mapping[str, Any]


def span_item(tags: tuple[str, str], text: str, span: Span, label: str | None) -> dict[str, Any]:
    """`tags` are the names of the Labels tag and of what it is attached to."""
    value = {"start": span.start, "end": span.end, "text": text[slice(*span)], "labels": [label]}
    return {"from_name": tags[0], "to_name": tags[1], "type": "labels", "value": value}


def choice_item(tags: tuple[str, str], label: str | None) -> dict[str, Any]:
    value = {"choices": [label]}
    return {"from_name": tags[0], "to_name": tags[1], "type": "choices", "value": value}


def claim_of(items: Sequence[Item], annotator: str | None = None, tag: str | None = None) -> Claim:
    """What an annotation says. `tag` names the one with our labels, where the config is known."""
    choices, own = _choices(items), [x for x in items if tag in (None, x.get("from_name"))]
    claim = Claim(annotator=annotator, is_unusable=UNUSABLE in choices)
    if verdicts := sorted(_choices(own) - {NO_ASPECT}):
        claim.sentiment = " and ".join([x for x in verdicts if SCHEME.label_named(x)] or verdicts)
    spans = [item for item in own if item.get("type") == "labels"]
    if NO_ASPECT in choices:  # it dismisses suggestions, but not the annotator's own marks
        if any(span.get("origin") != "prediction" for span in spans):
            claim.problem = f"it has both spans and {NO_ASPECT!r}"
    elif items and not spans:
        claim.marks = None
    else:
        claim.marks = [_mark(span["value"]) for span in spans]
    return claim


def _choices(items: Iterable[Item]) -> set[str]:
    return {choice for item in items for choice in item.get("value", {}).get("choices", ())}


def _mark(value: Item) -> Mark:
    # Its `text` has newlines written out, so only the offsets count.
    label = " and ".join(x for x in value["labels"] if x != UNDECIDED)
    return Mark(None, value["start"], value["end"], label)
