"""Making one post of the rows that are about it: one per aspect, or one per annotator."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from operator import attrgetter, itemgetter
from typing import Any, NamedTuple

from labeler.core.claims import Claim, Mark, Opinion
from labeler.core.locating import located
from labeler.core.posts import MAX_TEXT_LENGTH, Post, Role, in_reading_order
from labeler.formats.rows import Entry

# Columns that tell an annotator's row from another's, and not one post from another.
_ABOUT_THE_ANSWER = re.compile(
    "annot|label|time|_at$|confid|note|comment|duration|second|unnamed|index", re.IGNORECASE
)


class Part(NamedTuple):
    entry: Entry
    claims: list[Claim]


Position = tuple[str, tuple[tuple[int, str], ...]]
"""Who gave a row, and where its aspects are."""
Placed = tuple[Position, Part]


def identity(post: Post, *, of_an_answer: bool = False) -> Hashable:
    """What the rows of one post share: its id or, if it has none, its other columns."""
    extra = post.extra or {}
    if of_an_answer:
        extra = {name: x for name, x in extra.items() if not _ABOUT_THE_ANSWER.search(name)}
    return post.text, post.image, post.id or repr(extra)


def joined_answers(groups: Iterable[list[Part]]) -> Iterator[Part]:
    """Each row is someone's whole label. If they all answered twice, it was two posts."""
    for parts in groups:
        names = [claim.annotator for _, claims in parts for claim in claims]
        is_known = parts[0].entry.post.id or parts[0].entry.is_task or len(names) != len(parts)
        for rows in [parts] if is_known else _copies(parts, [*map(str, names)]):
            claims = [claim for _, claims in rows for claim in claims]
            yield Part(_one_entry([[entry] for entry, _ in rows]), claims)


def joined_aspects(groups: Collection[list[Part]]) -> Iterator[Part]:
    """Each group's rows have one text and picture.

    If an id comes twice, the file's ids are those of posts. Otherwise they may number the rows.
    """
    ids = ([x.entry.post.id for x in parts if x.entry.post.id] for parts in groups)
    if any(len(set(each)) < len(each) for each in ids):
        groups = [x for parts in groups for x in _grouped(parts, lambda part: part.entry.post.id)]
    for parts in groups:
        if len(parts) == 1:
            yield parts[0]
        else:
            yield from map(_post_of, _posts_among([(_position(x), x) for x in parts]))


def _posts_among(rows: list[Placed]) -> list[list[Placed]]:
    """Rows are several posts if the same aspects come again, as a retweet's do."""
    keys = [(place, *(str(x.category) for x in _marks(part))) for place, part in rows]
    posts = [part.entry.post for _, part in rows]
    if len(set(keys)) == len(keys) or {post.id for post in posts} == {posts[0].id or None}:
        return [rows]
    are_alike = len({(post.id, repr(post.extra)) for post in posts}) == 1
    answers = {(key, str(_marks(part))) for key, (_, part) in zip(keys, rows, strict=True)}
    # Rows that differ in nothing but the sentiment are a dispute about one post.
    return [rows] if are_alike and len(answers) > len(set(keys)) else _copies(rows, keys)


def _post_of(rows: list[Placed]) -> Part:
    # In the order of the exported aspects, so that a carried list lines up with them.
    by_aspect = _grouped(sorted(rows, key=itemgetter(0)), itemgetter(0))
    entry = _one_entry([[part.entry for _, part in x] for x in by_aspect], rows[0][1].entry)
    claims = []
    for own in _grouped((x for _, part in rows for x in part.claims), attrgetter("annotator")):
        own[0].marks = [mark for claim in own for mark in claim.marks or ()]
        claims += [own[0]] if len(by_aspect) == len(rows) else _versions(entry.post.text, own[0])
    return Part(entry, claims)


def _copies[T](parts: list[T], keys: Sequence[Hashable]) -> list[list[T]]:
    """Two posts if each key comes twice, and so on. The first has each key's first row."""
    if len(set(Counter(keys).values())) > 1:
        return [parts]
    by_key = _grouped(range(len(parts)), keys.__getitem__)
    return [[parts[index] for index in each] for each in zip(*by_key, strict=True)]


def _marks(part: Part) -> list[Mark]:
    return [mark for claim in part.claims for mark in claim.marks or ()]


def _position(part: Part) -> Position:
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


def _versions(text: str, claim: Claim) -> list[Claim]:
    """A claim that gives one aspect two sentiments is two claims, which dispute each other."""
    implicit = [mark for mark in claim.marks or () if mark.is_implicit]
    explicit = (mark for mark in claim.marks or () if not mark.is_implicit)
    by_place = _grouped(explicit, lambda mark: (_place(text, mark), str(mark.category)))
    disputed = [marks for marks in by_place if len({str(x.sentiment) for x in marks}) > 1]
    return [
        replace(claim, marks=[marks[index % len(marks)] for marks in by_place] + implicit)
        for index in range(max(map(len, disputed), default=1))
    ]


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


def _grouped[T](items: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    groups: dict[Hashable, list[T]] = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return [*groups.values()]
