"""The JSON array of the Twitter-15 and Twitter-17 benchmarks, whose spans count words."""

import json
import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from itertools import accumulate, pairwise
from typing import Any, TextIO

from pydantic import BaseModel, Field

from labeler.formats.records import Row, RowError, at_row, read_json, written_aspects
from labeler.posts import Post, TaskKind

_WORD = re.compile(r"\S+")


class _Aspect(BaseModel):
    first: int = Field(alias="from")
    stop: int = Field(alias="to")
    polarity: str | None = None
    term: list[str] | None = None


class _Tweet(BaseModel):
    words: list[str]
    image_id: str | None = None
    caption: str | None = None
    id: str | int | None = None
    split: str | None = None
    aspects: list[_Aspect] | None = None


def read(file: TextIO) -> Iterator[Row]:
    """An item without `words` is taken to be one of our own records."""
    items = read_json(file)
    if not isinstance(items, list):
        raise RowError("line 1: a .json file must hold a list of posts. Put [ ] around them.")
    for number, item in enumerate(items, 1):
        place = f"row {number}"
        with at_row(place):
            is_tweet = isinstance(item, dict) and "words" in item
            record = _record(_Tweet.model_validate(item)) if is_tweet else item
        yield place, record


def _record(tweet: _Tweet) -> dict[str, Any]:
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
        }

    return {
        "id": tweet.id,
        "text": " ".join(tweet.words),
        "image": tweet.image_id,
        "caption": tweet.caption,
        "split": tweet.split,
        "aspects": None if tweet.aspects is None else list(map(in_characters, tweet.aspects)),
    }


def write(posts: Iterable[Post], _: TaskKind, file: TextIO) -> None:
    file.write("[")
    for index, post in enumerate(posts):
        file.write(("," if index else "") + "\n" + json.dumps(_tweet(post), ensure_ascii=False))
    file.write("\n]\n")


def _tweet(post: Post) -> dict[str, Any]:
    """Words break at spaces and at every aspect's edges, so that each span is whole words."""
    written = written_aspects(post)
    edges = [edge for aspect in written or () for edge in (aspect.start, aspect.end)]
    matches = [
        match
        for start, end in pairwise([0, *edges, len(post.text)])
        for match in _WORD.finditer(post.text, start, end)
    ]
    words = [match.group() for match in matches]
    starts = [match.start() for match in matches]
    aspects = []
    for aspect in written or ():
        first, stop = bisect_left(starts, aspect.start), bisect_left(starts, aspect.end)
        aspects.append(
            {"from": first, "to": stop, "polarity": aspect.sentiment, "term": words[first:stop]}
        )
    return {
        "id": post.id,
        "words": words,
        "image_id": post.image,
        "caption": post.caption,
        "split": post.role,
        "aspects": None if written is None else aspects,
    }
