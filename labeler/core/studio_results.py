"""The items of a Label Studio result, as its API and its files both hold them."""

import re
from bisect import bisect_left
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import accumulate
from typing import Any

from labeler.core.claims import Claim, Mark
from labeler.core.posts import MAX_ASPECTS, Span
from labeler.core.scheme import SCHEME
from labeler.core.tasks import UNDECIDED

POST_ID_KEY = "post_id"
REASON_KEY = "why_this_post"
CONTEXT_KEY = "context"
REVIEW_KEY = "labeler_review"
PROGRESS_KEY = "labeler_progress"
NO_PICTURE_KEY = "labeler_no_picture"
RETURNED_KEY = "labeler_returned_to"
OUR_KEYS = (REASON_KEY, CONTEXT_KEY, REVIEW_KEY, PROGRESS_KEY, NO_PICTURE_KEY, RETURNED_KEY)
"""What labeler writes in a Label Studio task's data, besides the post."""

NO_ASPECT = "No aspect"
UNUSABLE = "Unusable"
MARKS_HIDDEN = "marks_hidden"
"""The tag by which our config says that the screen showed none of the result's marks."""
OWN_MARK = "own"
"""How the id starts of an annotator's own mark that we send back to them as a prediction."""

_OPINION = re.compile(r"opinion.?(term|word|span|phrase|expression)?s?", re.IGNORECASE)
_SPACING = re.compile(r"\\n|\s")
# Other tools' ways to count: which characters differ, and what each counts as.
_OTHER_COUNTS = (
    (re.compile("[\U00010000-\U0010ffff]"), 2),  # UTF-16, where an emoji is two
    (re.compile(r"\n"), 2),  # a newline written out as \n, or as CR LF
    (re.compile(r"\r(?=\n)"), 0),
    (re.compile(r"(?<!\S)\s"), 0),  # a web page, which collapses spaces
)

Item = Mapping[str, Any]


@dataclass(slots=True)
class Region:
    """A marked span, with all that the result's items say about it."""

    start: Any
    end: Any
    words: str
    """Label Studio's copy of them. Empty if it kept none."""
    on: str | None
    """The name of the tag that shows its text."""
    is_suggestion: bool = True
    """It came with the prediction, and the annotator has not touched it."""
    labels: list[str] = field(default_factory=list)
    choices: list[str] = field(default_factory=list)

    @property
    def sentiment(self) -> str:
        """With the label "Aspect" and the choice "Positive", that is the choice."""
        known = [x for x in self.labels + self.choices if SCHEME.label_named(x)]
        return " and ".join(x for x in known or self.choices or self.labels if x != UNDECIDED)

    @property
    def category(self) -> str | None:
        """A choice beside the one that is its sentiment."""
        return next((x for x in self.choices if x not in self.sentiment), None)


def span_item(tags: tuple[str, str], text: str, span: Span, label: str | None) -> dict[str, Any]:
    """`tags` are the names of the Labels tag and of what it is attached to."""
    value = {"start": span.start, "end": span.end, "text": text[slice(*span)], "labels": [label]}
    return {"from_name": tags[0], "to_name": tags[1], "type": "labels", "value": value}


def choice_item(tags: tuple[str, str], label: str | None) -> dict[str, Any]:
    value = {"choices": [label]}
    return {"from_name": tags[0], "to_name": tags[1], "type": "choices", "value": value}


def claim_of(
    items: Sequence[Item],
    annotator: str | None = None,
    tags: Collection[str | None] = (),
    *,
    text: str | None = None,
    other_texts: Collection[str] = (),
) -> Claim:
    """What an annotation says.

    `tags` name those with our labels, where the config is known. Spans are checked against `text`,
    and left out if they are on one of `other_texts`, such as a headline.
    """
    own = [x for x in items if not tags or x.get("from_name") in tags]
    verdicts = _choices(items)
    claim = Claim(annotator=annotator, is_unusable=UNUSABLE in verdicts)
    if chosen := sorted(_choices(own) - {NO_ASPECT}):
        claim.sentiment = " and ".join([x for x in chosen if SCHEME.label_named(x)] or chosen)
    regions = regions_of(own)
    if NO_ASPECT in verdicts:
        # A config that leaves the marks on screen shows two answers, unless they are suggestions.
        are_hidden = any(x.get("from_name") == MARKS_HIDDEN for x in items)
        if not are_hidden and not all(x.is_suggestion for x in regions):
            claim.problem = f"it has both spans and {NO_ASPECT!r}"
    elif items and not regions:
        claim.marks = None
    elif len(regions) > MAX_ASPECTS:
        claim.problem = f"it has over {MAX_ASPECTS:,} aspects"
    else:
        on_text = regions if text is None else _on_text(regions, text, other_texts)
        aspects = [x for x in on_text if not _OPINION.fullmatch(x.sentiment)]
        claim.left_out = len(regions) - len(aspects)
        try:
            aligned = aspects if text is None else [_aligned(text, x) for x in aspects]
            claim.marks = [
                Mark(None, x.start, x.end, x.sentiment, x.category) for x in _standing(aligned)
            ]
        except ValueError as error:
            claim.problem = str(error)
    return claim


def regions_of(items: Iterable[Item]) -> list[Region]:
    """A per-region choice is an item of its own, with the id and offsets of its span's item."""
    regions: dict[object, Region] = {}
    for number, item in enumerate(items):
        value = item.get("value", {})
        if "start" not in value and "labels" not in value:
            continue
        start, end, words = value["start"], value["end"], value.get("text")
        is_own = item.get("origin") != "prediction" or str(item.get("id")).startswith(OWN_MARK)
        new = Region(start, end, words if isinstance(words, str) else "", item.get("to_name"))
        region = regions.setdefault((item.get("id", number), start, end), new)
        region.is_suggestion &= not is_own
        region.labels += value.get("labels", ())
        region.choices += [*value.get("choices", ()), *(x[-1] for x in value.get("taxonomy", ()))]
    return [*regions.values()]


def _standing(regions: Sequence[Region]) -> list[Region]:
    """Without the suggestions that the annotator drew over."""
    own = [x for x in regions if not x.is_suggestion]
    return [
        x
        for x in regions
        if not (x.is_suggestion and any(y.start < x.end and x.start < y.end for y in own))
    ]


def _choices(items: Iterable[Item]) -> set[str]:
    """Those about the whole post."""
    values = (item.get("value", {}) for item in items)
    return {choice for x in values if "start" not in x for choice in x.get("choices", ())}


def _on_text(regions: list[Region], text: str, other_texts: Collection[str]) -> list[Region]:
    """A tag is usually named after the text that it shows. Its spans' words tell as well."""
    named = {x.on for x in regions} - {*other_texts}
    fitting = {x.on for x in regions if x.words and _place_in(text, x)}
    tags = (named & fitting) or named or fitting
    return [x for x in regions if x.on in tags]


def _aligned(text: str, region: Region) -> Region:
    if not region.words:
        return region
    span = _place_in(text, region)
    if span is None:
        raise ValueError(
            f"the span {region.start}-{region.end} was marked on {region.words[:80]!r}, "
            "and the text has other words there"
        )
    return replace(region, start=span.start, end=span.end)


def _place_in(text: str, region: Region) -> Span | None:
    """Where the text has the region's words, by our count or another tool's."""
    start, end, words = region.start, region.end, _SPACING.sub("", region.words)
    if _SPACING.sub("", text[start:end]) == words:
        return Span(start, end)
    spans = (Span(bisect_left(x, start), bisect_left(x, end)) for x in _other_offsets(text))
    return next((x for x in spans if _SPACING.sub("", text[slice(*x)]) == words), None)


@lru_cache(maxsize=1)
def _other_offsets(text: str) -> list[list[int]]:
    """For each of the other ways to count, the offset of each of the text's characters."""
    tables = []
    for pattern, width in _OTHER_COUNTS:
        widths = [1] * len(text)
        for match in pattern.finditer(text):
            widths[match.start()] = width
        tables.append([0, *accumulate(widths)])
    return tables
