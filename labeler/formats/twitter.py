"""The records of the GMP authors' Twitter sets, whose spans count words."""

import re
from collections.abc import Iterable
from itertools import accumulate
from typing import Any, TextIO

from pydantic import BaseModel, Field

from labeler.core.posts import Post, Span
from labeler.formats.output import Output, with_others, write_list, written_aspects
from labeler.formats.tokens import tokenised

_WORD = re.compile(r"\S+")
# They repeat, or are worked out from, the words and the label, so a copy would go stale.
_DERIVED = {"opinions", "noun", "aspects_num", "image_path"}


class _Aspect(BaseModel):
    first: int = Field(alias="from")
    stop: int = Field(alias="to")
    polarity: str | float | None = None
    term: list[str] | None = None
    category: str | None = None


class _Implicit(BaseModel):
    category: str
    polarity: str | float | None = None


class _Tweet(BaseModel):
    words: list[str]
    image_id: str | None = None
    aspects: list[_Aspect] | None = None
    implicit_aspects: list[_Implicit] = []
    """Apart, since the authors' code takes each of `aspects` for some words."""


def record_of(item: dict[str, Any]) -> dict[str, Any]:
    tweet = _Tweet.model_validate(item)
    starts = [0, *accumulate(len(word) + 1 for word in tweet.words)]

    def in_characters(aspect: _Aspect) -> dict[str, Any]:
        if not 0 <= aspect.first < aspect.stop <= len(tweet.words):
            raise ValueError(
                f"the words {aspect.first}-{aspect.stop} are not among its {len(tweet.words)}"
            )
        return {
            "start": starts[aspect.first],
            "end": starts[aspect.stop] - 1,
            "sentiment": aspect.polarity,
            "text": " ".join(aspect.term) if aspect.term else None,
            "category": aspect.category,
        }

    aspects = [*map(in_characters, tweet.aspects or ())] + [
        {"start": None, "end": None, "category": x.category, "sentiment": x.polarity}
        for x in tweet.implicit_aspects
    ]

    # In the order of our own exports, by which their carried columns are known.
    record = {
        "id": item.get("id"),
        "text": " ".join(tweet.words),
        "image": tweet.image_id,
        "split": item.get("split"),
        "aspects": None if tweet.aspects is None and not aspects else aspects,
    }
    read = _DERIVED | _Tweet.model_fields.keys() | record.keys()
    own = {name: x for name, x in record.items() if name in item or name not in ("id", "split")}
    return own | {name: value for name, value in item.items() if name not in read}


def write(posts: Iterable[Post], output: Output, file: TextIO) -> None:
    write_list((_tweet(post, output) for post in posts), file)


def _tweet(post: Post, output: Output) -> dict[str, Any]:
    words, placed = tokenised(post, lambda x: (Span(*y.span()) for y in _WORD.finditer(x)), output)
    aspects = []
    for indices, aspect in placed:
        term = words[indices.start : indices.stop]
        if " ".join(term) != (exact := post.text[slice(*aspect.span)]):
            output.lose(post, f"the spacing inside {exact[:80]!r} is not kept")
        aspects.append(
            {"from": indices.start, "to": indices.stop, "polarity": aspect.sentiment, "term": term}
            | ({"category": aspect.category} if aspect.category else {})
        )
    record: dict[str, Any] = {
        "id": post.id,
        "words": words,
        "image_id": post.image,
        "caption": post.caption,
        "split": post.role,
        "aspects": None if written_aspects(post) is None else aspects,
        "aspects_num": len(aspects),
        "opinions": [{"term": []}],
        "image_path": post.image,
    }
    if output.task.has_implicit:
        implicit = (x for x in post.aspects or () if x.is_implicit)
        record["implicit_aspects"] = [
            {"category": x.category, "polarity": x.sentiment} for x in implicit
        ]
    return with_others(record, post)
