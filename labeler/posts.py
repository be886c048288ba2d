"""Posts and their labels."""

import hashlib
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from itertools import pairwise

MAX_TEXT_LENGTH = 100_000
NO_ASPECTS = "NONE"
DEV_ONE_IN = 5


class Sentiment(StrEnum):
    POS = "POS"
    NEU = "NEU"
    NEG = "NEG"


class Role(StrEnum):
    """What a post may be used for. It never changes, and only train posts are trained on."""

    TRAIN = "train"
    DEV = "dev"
    TEST = "test"


@dataclass(frozen=True, slots=True, order=True)
class Aspect:
    """A span of a post's text, in code points with the end exclusive, and the feeling about it."""

    start: int
    end: int
    sentiment: Sentiment


@dataclass(frozen=True, slots=True)
class Post:
    """A text, perhaps with a picture. `aspects` is None until labelled, and () if it has none."""

    id: str
    text: str
    image: str | None = None
    """The picture's name, as the imported file gave it."""
    picture_path: str | None = None
    """Where that picture is on this machine, if it was found."""
    caption: str | None = None
    role: Role | None = None
    aspects: tuple[Aspect, ...] | None = None


_SPELLINGS = {
    "pos": Sentiment.POS,
    "positive": Sentiment.POS,
    "neu": Sentiment.NEU,
    "neutral": Sentiment.NEU,
    "neg": Sentiment.NEG,
    "negative": Sentiment.NEG,
}


def sentiment_named(name: str) -> Sentiment | None:
    """The sentiment that a label such as `Pos` or `negative` spells, if it spells one."""
    return _SPELLINGS.get(name.strip().casefold())


def combination(sentiments: Iterable[Sentiment]) -> str:
    """Name the set of sentiments in a post: `NEG+NEU`, or `NONE`."""
    return "+".join(sorted(set(sentiments))) or NO_ASPECTS


def trimmed_aspect(text: str, start: int, end: int, sentiment: Sentiment) -> Aspect:
    """Make an aspect without the spaces at its edges. Raises ValueError for an impossible span."""
    if not 0 <= start < end <= len(text):
        raise ValueError(f"the span {start}-{end} does not fit a text of {len(text)} characters")
    span = text[start:end]
    if span.isspace():
        raise ValueError(f"the span {start}-{end} holds only spaces")
    return Aspect(end - len(span.lstrip()), start + len(span.rstrip()), sentiment)


def in_reading_order(aspects: Iterable[Aspect]) -> tuple[Aspect, ...]:
    """Sort aspects and drop exact repeats. Raises ValueError if two of them overlap."""
    ordered = tuple(sorted(set(aspects)))
    for first, second in pairwise(ordered):
        if second.start < first.end:
            raise ValueError(
                f"the spans {first.start}-{first.end} and {second.start}-{second.end} overlap"
            )
    return ordered


_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


def is_storable(text: str) -> bool:
    """JSON can carry a NUL or half an emoji, but a database cannot."""
    return not _UNSTORABLE.search(text)


def digest(*parts: object) -> str:
    """A short hash that is the same in every process and release."""
    joined = "\x1f".join(map(str, parts))
    return hashlib.blake2b(joined.encode(), digest_size=8).hexdigest()


def content_key(text: str, image: str | None) -> str:
    """What identifies a post that came without an id."""
    return digest(text, image or "")


_RETWEET_PREFIX = re.compile(r"^\s*(?:rt\s*@\s*\w+\s*:?\s*)+")
_LINK = re.compile(r"https?://\S+")
_WORD = re.compile(r"\w+")


def text_key(text: str) -> str:
    """A hash that retweets share: it ignores `RT @name:`, links, case and punctuation."""
    folded = unicodedata.normalize("NFKC", text).casefold()
    words = _WORD.findall(_LINK.sub("", _RETWEET_PREFIX.sub("", folded)))
    return digest(" ".join(words) or folded)


def default_role(key: str) -> Role:
    """The role of a post that was given none, from its `text_key`."""
    return Role.DEV if int(key, 16) % DEV_ONE_IN == 0 else Role.TRAIN
