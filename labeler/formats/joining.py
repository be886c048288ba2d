"""Making one post of the rows that are about it: one per aspect, or one per annotator."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple, TypeVar

from labeler.core.claims import Claim, Mark, Opinion, located
from labeler.core.posts import MAX_TEXT_LENGTH, Post, Role, in_reading_order
from labeler.formats.rows import Entry

_T = TypeVar("_T")
# Columns that tell an annotator's row from another's, and not one post from another.
_ABOUT_THE_ANSWER = re.compile(
    "annot|label|time|_at$|confid|note|comment|duration|second|unnamed|index", re.IGNORECASE
)


class Part(NamedTuple):
    entry: Entry
    claims: list[Claim]


def identity(post: Post, *, of_an_answer: bool = False) -> Hashable:
    """What the rows of one post share: its id or, if it has none, its other columns."""
    extra = post.extra or {}
    if of_an_answer:
        extra = {name: x for name, x in extra.items() if not _ABOUT_THE_ANSWER.search(name)}
    return post.text, post.image, post.id or repr(extra)


def joined_answers(parts: list[Part]) -> Iterator[Part]:
    """Each row is someone's whole label. If they all answered twice, it was two posts."""
    names = [str(claim.annotator) for _, claims in parts for claim in claims]
    is_known = parts[0].entry.post.id or parts[0].entry.is_task or len(names) != len(parts)
    for rows in [parts] if is_known else _copies(parts, names):
        claims = [claim for _, claims in rows for claim in claims]
        yield Part(_one_entry([[entry] for entry, _ in rows]), claims)


def joined_aspects(parts: list[Part]) -> Iterator[Part]:
    """The rows have one text and picture, and may each have an id of their own.

    They are several posts if the same aspects come again, as a retweet's do.
    """
    if len(parts) == 1:
        yield parts[0]
        return
    for rows in _posts_among(parts):
        # In the order of the exported aspects, so that a carried list lines up with them.
        by_aspect = _grouped(sorted(rows, key=_position), _position)
        entry = _one_entry([[x.entry for x in each] for each in by_aspect], rows[0].entry)
        by_annotator = _grouped((x for _, claims in rows for x in claims), lambda x: x.annotator)
        yield Part(entry, [x for each in by_annotator for x in _versions(entry.post.text, each)])


def _posts_among(parts: list[Part]) -> list[list[Part]]:
    places = [(_position(x), [str(y.category) for y in _marks(x)]) for x in parts]
    keys = [*map(str, places)]
    if len(set(keys)) == len(keys):
        return [parts]
    by_id = _grouped(parts, lambda part: part.entry.post.id)
    if len(by_id) < len(parts) and parts[0].entry.post.id:
        return by_id
    columns = {repr(part.entry.post.extra) + part.entry.post.id for part in parts}
    answers = {(key, str(_marks(part))) for key, part in zip(keys, parts, strict=True)}
    # Rows that differ in nothing but the sentiment are a dispute about one post.
    return [parts] if len(columns) == 1 and len(answers) > len(set(keys)) else _copies(parts, keys)


def _copies(parts: list[Part], keys: list[str]) -> list[list[Part]]:
    """Two posts if each key comes twice, and so on. The first has each key's first row."""
    if len(set(Counter(keys).values())) > 1:
        return [parts]
    by_key = _grouped(range(len(parts)), keys.__getitem__)
    return [[parts[index] for index in each] for each in zip(*by_key, strict=True)]


def _marks(part: Part) -> list[Mark]:
    return [mark for claim in part.claims for mark in claim.marks or ()]


def _position(part: Part) -> tuple[str, tuple[tuple[int, str], ...]]:
    annotator = next((claim.annotator for claim in part.claims), None)
    places = [_place(part.entry.post.text, mark) for mark in _marks(part)]
    return annotator or "", tuple(places) or ((MAX_TEXT_LENGTH, ""),)


def _place(text: str, mark: Mark) -> tuple[int, str]:
    """It sorts in reading order, with the marks that are not in the text last."""
    try:
        start, end = located(text, mark)
    except ValueError:
        return MAX_TEXT_LENGTH, str((mark.text, mark.start, mark.is_implicit))
    return start, str(end)


def _versions(text: str, claims: list[Claim]) -> Iterator[Claim]:
    """One annotator's rows as a claim, or as several if they give one aspect two sentiments."""
    marks = [mark for claim in claims for mark in claim.marks or ()]
    by_place = _grouped(
        marks, lambda x: (_place(text, x), str(x.category), x.is_implicit and id(x))
    )
    if len({str(x.sentiment) for each in by_place if len(each) > 1 for x in each}) < 2:
        yield replace(claims[0], marks=marks)
        return
    disputed = [x for x in by_place if len({str(mark.sentiment) for mark in x}) > 1]
    for index in range(max(map(len, disputed), default=1)):
        yield replace(claims[0], marks=[each[index % len(each)] for each in by_place])


def joined_spans(entries: list[Entry]) -> Iterator[Entry]:
    """For MASC: rows of one post that are about different spans add up, in the first's place."""
    absorbed = set()
    for rows in _grouped(entries, lambda entry: identity(entry.post)):
        if len(rows) > 1 and _can_add_up(rows):
            _add_up(rows)
            absorbed |= {*map(id, rows[1:])}
    return (entry for entry in entries if id(entry) not in absorbed)


def _can_add_up(rows: list[Entry]) -> bool:
    spans = sorted(span for entry in rows for span in entry.post.spans)
    if not all(x.post.spans for x in rows) or any(y.start < x.end for x, y in pairwise(spans)):
        return False
    kinds = {tuple((x.annotator, bool(x.aspects)) for x in entry.opinions) for entry in rows}
    return kinds in ({()}, {((None, True),)})  # none is labelled, or each is, once and by no name


def _add_up(rows: list[Entry]) -> None:
    opinions = [opinion for entry in rows for opinion in entry.opinions]
    aspects = in_reading_order(x for each in opinions for x in each.aspects or ()) or None
    spans = tuple(sorted(span for entry in rows for span in entry.post.spans))
    entry = _one_entry([[each] for each in rows])
    entry.post = replace(entry.post, spans=spans, aspects=aspects)
    if aspects:
        marks = [mark for x in opinions if x.as_given for mark in x.as_given["marks"]]
        entry.opinions = [Opinion(aspects, as_given={"marks": marks} if marks else None)]


def _one_entry(groups: Sequence[Sequence[Entry]], first: Entry | None = None) -> Entry:
    """A column that differs between the groups becomes a list, with an item for each."""
    entries = [entry for group in groups for entry in group]
    first = first or entries[0]
    if len(entries) == 1:
        return first
    posts = [entry.post for entry in entries]
    roles = {post.role for post in posts}
    first.rows = sum(entry.rows for entry in entries)
    first.post = replace(
        first.post,
        role=next((x for x in (Role.TEST, Role.DEV, Role.TRAIN) if x in roles), None),
        caption=next((post.caption for post in posts if post.caption), None),
        extra=_pooled([_pooled([x.post.extra or {} for x in group]) for group in groups]) or None,
    )
    return first


def _pooled(extras: list[Mapping[str, Any]]) -> Mapping[str, Any]:
    names = dict.fromkeys(name for each in extras for name in each)
    columns = {name: [each.get(name) for each in extras] for name in names}
    return {name: x[0] if x.count(x[0]) == len(x) else x for name, x in columns.items()}


def _grouped(items: Iterable[_T], key: Callable[[_T], Hashable]) -> list[list[_T]]:
    groups: dict[Hashable, list[_T]] = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return [*groups.values()]
