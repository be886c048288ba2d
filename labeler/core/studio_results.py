"""The items of a Label Studio result, as its API and its files both hold them."""

import re
from bisect import bisect_left
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import accumulate
from typing import Any

from labeler.core.claims import Claim, Mark
from labeler.core.picks import quoted
from labeler.core.posts import MAX_ASPECTS, Span, one_line
from labeler.core.scheme import Scheme
from labeler.core.studio_form import (
    CATEGORY_TAG,
    IMPLICIT_TAG,
    MARK_TAG,
    NO_ASPECT,
    PAIR_SIGN,
    TEAMS_OWN,
    UNUSABLE,
    WHOLE_POST_TAG,
)
from labeler.core.tasks import UNDECIDED, Task

POST_ID_KEY = "post_id"
REASON_KEY = "why_this_post"
CONTEXT_KEY = "context"
REVIEW_KEY = "labeler_review"
PROGRESS_KEY = "labeler_progress"
NO_PICTURE_KEY = "labeler_no_picture"
RETURNED_KEY = "labeler_returned_to"
POOL_CONTEXT_KEY = "labeler_other_posts"
OUR_KEYS = (
    *(REASON_KEY, CONTEXT_KEY, POOL_CONTEXT_KEY, REVIEW_KEY),
    *(PROGRESS_KEY, NO_PICTURE_KEY, RETURNED_KEY),
)
"""What labeler writes in a Label Studio task's data, besides the post."""

MARKS_HIDDEN = "marks_hidden"
"""The tag by which our config says that the screen showed none of the result's marks."""
CATEGORIES_SHOWN = "categories_shown"
"""The tag by which it says that the screen asked for each mark's category."""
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
Picked = str | Sequence[str]
"""A label, a choice, or a path in a taxonomy."""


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
    categories: list[str] = field(default_factory=list)
    pairs: list[tuple[str, str]] = field(default_factory=list)
    """Categories that come with a label of their own, as in a taxonomy."""

    def opinions(self, task: Task) -> list[tuple[str | None, str]]:
        """Each category with its label. The label is empty if it has none.

        With the label "Aspect" and the choice "Positive", that is the choice. Any other choice
        beside it is a category.
        """
        scheme = task.scheme
        is_ours = task.spans_are_given or not scheme.label_named(UNDECIDED)
        labels, choices = (
            [x.removeprefix(TEAMS_OWN) for x in names if not (is_ours and x == UNDECIDED)]
            for names in (self.labels, self.choices)
        )
        given = [x for x in labels + choices if scheme.label_named(x)] or choices or labels
        categories: list[str | None] = [*self.categories, *(x for x in choices if x not in given)]
        if self.pairs and not categories:
            return [*self.pairs]
        return [*self.pairs, *((x, " and ".join(given)) for x in categories or [None])]


def quote_lines(excerpts: Iterable[str]) -> str:
    return "\n".join(f"“{each}”" for each in excerpts)


def has_quote_from(lines: str, text: str) -> bool:
    excerpts = (line[1:-1].strip("…") for line in lines.splitlines())
    return any(each and each in one_line(text) for each in excerpts)


def claim_of(
    items: Sequence[Item],
    annotator: str | None = None,
    tags: Collection[str | None] = (),
    *,
    task: Task,
    text: str | None = None,
    other_texts: Collection[str] = (),
) -> Claim:
    """What an annotation says.

    `tags` name those with our labels, where the config is known. Spans are checked against `text`,
    and left out if they are on one of `other_texts`, such as a headline.
    """
    own = [x for x in items if not tags or x.get("from_name") in tags]
    present = {x.get("from_name") for x in items}
    verdicts = {name for _, name in _about_post(items) if isinstance(name, str)}
    claim = Claim(annotator=annotator, is_unusable=UNUSABLE in verdicts)
    regions = regions_of(own, task)
    implicit, claim.sentiment = whole_post_answers(own, task)
    if NO_ASPECT in verdicts:
        # A config that leaves the marks on screen shows two answers, unless they are suggestions.
        if MARKS_HIDDEN not in present and not all(x.is_suggestion for x in regions):
            claim.problem = f"it has both spans and {NO_ASPECT!r}"
        if MARKS_HIDDEN in present:
            claim.sentiment = None
    elif present - {CATEGORIES_SHOWN} and not regions and not implicit:
        claim.marks = None
    elif len(regions) > MAX_ASPECTS:
        claim.problem = f"it has over {MAX_ASPECTS:,} aspects"
    else:
        on_text = regions if text is None else _on_text(regions, text, other_texts)
        aspects = [x for x in on_text if not _is_opinion_term(x, task)]
        claim.left_out = len(regions) - len(aspects)
        try:
            aligned = aspects if text is None else [_aligned(text, x) for x in aspects]
            claim.marks = [
                Mark(None, x.start, x.end, label, category)
                for x in _standing(aligned)
                for category, label in x.opinions(task)
            ] + implicit
        except ValueError as error:
            claim.problem = str(error)
    if CATEGORIES_SHOWN in present and task.categories and text and not claim.problem:
        bare = (Span(x.start, x.end) for x in claim.marks or () if not x.category)
        claim.problem = next((f"{quoted(text, x)} has no category" for x in bare), None)
    return claim


def regions_of(items: Iterable[Item], task: Task) -> list[Region]:
    """A per-region choice is an item of its own, with the id and offsets of its span's item."""
    regions: dict[object, Region] = {}
    scheme, in_category_tag = task.scheme, []
    for number, item in enumerate(items):
        value = item.get("value", {})
        if "start" not in value and "labels" not in value:
            continue
        start, end, words = value["start"], value["end"], value.get("text")
        is_own = item.get("origin") != "prediction" or str(item.get("id")).startswith(OWN_MARK)
        new = Region(start, end, words if isinstance(words, str) else "", item.get("to_name"))
        region = regions.setdefault((item.get("id", number), start, end), new)
        region.is_suggestion &= not is_own
        for kind, names in (("labels", region.labels), ("choices", region.choices)):
            for given in _picked(value, kind):
                if (item.get("from_name"), given) == (MARK_TAG, task.bare_span_label):
                    names.append(_leaf(given))
                elif pair := pair_in(given, scheme):
                    region.pairs.append(pair)
                elif category := category_in(given, scheme):
                    region.categories.append(category)
                else:
                    names.append(name := _leaf(given))
                    if item.get("from_name") == CATEGORY_TAG and not scheme.label_named(name):
                        in_category_tag.append((region, names, name))
    # The scheme lacks these. Alone on a span, one may be a label that the user is to name.
    for region, names, name in in_category_tag:
        if len(region.labels) + len(region.choices) > 1 and names is region.labels:
            names.remove(name)
            region.categories.append(name)
    return [*regions.values()]


def whole_post_answers(items: Iterable[Item], task: Task) -> tuple[list[Mark], str | None]:
    """The implicit aspects, and the label of the post itself.

    Ours are choices such as `food:POS`. Other teams' sentence projects have a taxonomy of
    categories and labels, a Choices tag named after each category, or the categories alone.
    """
    # Beside spans, a list of the post's topics is not one of aspects without words.
    scheme = replace(task.scheme, categories=()) if task.has_spans else task.scheme
    pairs: list[tuple[str, str]] = []
    chosen = set()
    for tag, given in _about_post(items):
        name = _leaf(given)
        if tag == IMPLICIT_TAG and PAIR_SIGN in name:
            category, _, label = name.partition(PAIR_SIGN)
            pairs.append((category, label))
        elif pair := pair_in(given, scheme):
            pairs.append(pair)
        elif name in (NO_ASPECT, UNUSABLE):
            continue
        elif category_of_tag(tag, scheme):
            pairs.append((tag, name))
        elif named := category_in(given, scheme):
            pairs.append((named, ""))
        elif isinstance(given, str):
            chosen.add(name.removeprefix(TEAMS_OWN))
    label = " and ".join(sorted([x for x in chosen if scheme.label_named(x)] or chosen))
    marks = [Mark(sentiment=y or label, category=x, is_implicit=True) for x, y in pairs]
    return marks, label or None


def _about_post(items: Iterable[Item]) -> list[tuple[str, Picked]]:
    """Each choice that is about the whole post, after its tag."""
    whole = (x for x in items if "start" not in x.get("value", {}))
    return [(str(x.get("from_name")), y) for x in whole for y in _picked(x.get("value", {}))]


def _picked(value: Mapping[str, Any], kind: str = "choices") -> list[Picked]:
    return [*(value.get(kind) or ()), *(value.get("taxonomy", ()) if kind == "choices" else ())]


def _leaf(given: Picked) -> str:
    return given if isinstance(given, str) else str(given[-1])


def category_in(given: Picked, scheme: Scheme) -> str | None:
    """A taxonomy may have `FOOD#QUALITY` as Quality under Food."""
    if not scheme.categories or (isinstance(given, str) and scheme.label_named(given)):
        return None
    names = [given] if isinstance(given, str) else [" ".join(given), *reversed(given)]
    return next(filter(None, map(scheme.category_named, names)), None)


def category_of_tag(tag: str, scheme: Scheme) -> str | None:
    return None if tag == WHOLE_POST_TAG else scheme.category_named(tag)


def pair_in(given: Picked, scheme: Scheme) -> tuple[str, str] | None:
    """The category and label of a taxonomy's path, such as Positive under Food."""
    if isinstance(given, str) or not scheme.label_named(_leaf(given)):
        return None
    category = category_in(given[:-1], scheme)
    return (category, _leaf(given)) if category else None


def _is_opinion_term(region: Region, task: Task) -> bool:
    _, label = region.opinions(task)[0]
    return bool(_OPINION.fullmatch(label)) and not task.scheme.label_named(label)


def _standing(regions: Sequence[Region]) -> list[Region]:
    """Without the suggestions that the annotator drew over."""
    own = [x for x in regions if not x.is_suggestion]
    return [x for x in regions if not (x.is_suggestion and any(_replaces(y, x) for y in own))]


def _replaces(mark: Region, suggestion: Region) -> bool:
    """The same words under another category are one more aspect."""
    is_same_span = (mark.start, mark.end) == (suggestion.start, suggestion.end)
    if is_same_span and mark.categories and suggestion.categories:
        return mark.categories == suggestion.categories
    return bool(mark.start < suggestion.end and suggestion.start < mark.end)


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
