"""Posts and their labels."""

import hashlib
import re
import unicodedata
from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass, field, replace
from enum import StrEnum
from itertools import pairwise
from typing import Any, NamedTuple, Protocol

import regex

from labeler.core.errors import LabelerError
from labeler.core.scheme import Label, Scheme

MAX_TEXT_LENGTH = 100_000
MAX_ASPECTS = 2000
DEV_ONE_IN = 5
REMOTE_PREFIXES = ("http://", "https://", "/data/upload/", "/data/local-files/")
"""How the name of a picture starts if it has to be fetched."""


class Role(StrEnum):
    """What a post may be used for. Only train posts are trained on."""

    TRAIN = "train"
    DEV = "dev"
    TEST = "test"


class Span(NamedTuple):
    """A part of a post's text, in code points with the end exclusive."""

    start: int
    end: int


IMPLICIT = Span(0, 0)
"""The span of an aspect that no words name. Files have null for its start and end."""


@dataclass(frozen=True, slots=True, order=True)
class Aspect:
    """A span, and the feeling about it. Only the labels of a MATE project may lack that.

    In a project with categories, a span is repeated for each of its categories.
    """

    start: int
    end: int
    sentiment: Label | None
    category: str | None = None

    @property
    def span(self) -> Span:
        return Span(self.start, self.end)

    @property
    def is_implicit(self) -> bool:
        """No words name it, as with the service in "We waited an hour"."""
        return not self.end


class HasSpan(Protocol):
    @property
    def span(self) -> Span: ...


def explicit_spans(aspects: Iterable[HasSpan]) -> tuple[Span, ...]:
    """Each once, in order."""
    return tuple(span for span in dict.fromkeys(each.span for each in aspects) if span.end)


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
    spans: tuple[Span, ...] = ()
    """In a MASC project, the aspects whose sentiment is asked for."""
    extra: Mapping[str, Any] | None = field(default=None, hash=False)
    """The other columns of its file, which are carried through to the export."""

    @property
    def given_spans(self) -> tuple[Span, ...]:
        """What a MASC model judges: the label's spans, or else those that came with the post."""
        return self.spans if self.aspects is None else explicit_spans(self.aspects)

    @property
    def whole_span(self) -> Span:
        return Span(len(self.text) - len(self.text.lstrip()), len(self.text.rstrip()))

    @property
    def sentiment(self) -> Label | None:
        """The label of the post as a whole, as a sentence project gives it."""
        is_whole = self.aspects and self.aspects[0].span == self.whole_span
        return self.aspects[0].sentiment if self.aspects and is_whole else None

    def with_sentiment(self, sentiment: Label) -> Post:
        return replace(self, aspects=(Aspect(*self.whole_span, sentiment),))


def trimmed_aspect(
    text: str, start: int, end: int, sentiment: Label | None, category: str | None = None
) -> Aspect:
    """Make an aspect without the spaces at its edges. Raises ValueError for an impossible span."""
    if not 0 <= start < end <= len(text):
        raise ValueError(f"the span {start}-{end} does not fit a text of {len(text)} characters")
    span = text[start:end]
    if span.isspace():
        raise ValueError(f"the span {start}-{end} holds only spaces")
    return Aspect(end - len(span.lstrip()), start + len(span.rstrip()), sentiment, category)


def reading_place(aspect: Aspect) -> tuple[bool, Span, str, str]:
    return aspect.is_implicit, aspect.span, aspect.category or "", aspect.sentiment or ""


def in_reading_order(aspects: Iterable[Aspect]) -> tuple[Aspect, ...]:
    """Sort aspects, with the implicit ones last, and drop exact repeats.

    Raises ValueError if two overlap, unless they are one span under two categories.
    """
    ordered = tuple(sorted(set(aspects), key=reading_place))
    for first, second in pairwise(ordered):
        if second.is_implicit or second.start >= first.end:
            continue
        if first.span != second.span or not first.category:
            raise ValueError(
                f"the spans {first.start}-{first.end} and {second.start}-{second.end} overlap"
            )
        if first.category == second.category:
            raise ValueError(
                f"the span {first.start}-{first.end} has two labels for {first.category}"
            )
    return ordered


def renamed(aspects: Iterable[Aspect], scheme: Scheme) -> tuple[Aspect, ...]:
    """With today's names for any that were renamed or merged."""
    name = scheme.current_name
    now = (
        Aspect(*x.span, x.sentiment and name(x.sentiment), x.category and name(x.category))
        for x in aspects
    )
    return tuple(sorted(set(now), key=reading_place))


def with_checked_spans(post: Post) -> Post:
    try:
        aspects = in_reading_order(trimmed_aspect(post.text, *x, None) for x in post.given_spans)
    except ValueError as error:
        raise LabelerError(f"Post {post.id!r}: {error}. Correct its spans.") from None
    return post if post.aspects else replace(post, spans=tuple(each.span for each in aspects))


_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


def is_storable(text: str) -> bool:
    """JSON can carry a NUL or half an emoji, but a database cannot."""
    return not _UNSTORABLE.search(text)


def one_line(generated: str) -> str:
    """A model's text, made storable: a byte-level tokeniser can write a NUL."""
    return " ".join(_UNSTORABLE.sub(" ", generated).split())


def digest(*parts: object) -> str:
    """A short hash that is the same in every process and release."""
    joined = "\x1f".join(map(str, parts))
    return hashlib.blake2b(joined.encode(), digest_size=8).hexdigest()


def content_key(text: str, image: str | None) -> str:
    """What twins share: posts with the same text and picture."""
    return digest(text, image or "")


def row_id(post: Post, repeat: int) -> str:
    """The id of a row that has none. `repeat` counts the equal rows before it in its file."""
    if not post.extra and not repeat:
        return content_key(post.text, post.image)
    # As text, so that a number from JSON equals the same number from a CSV.
    columns = sorted([f"{name}\x1f{value}" for name, value in (post.extra or {}).items()])
    return digest(post.text, post.image or "", repeat, *columns)


_RETWEET_PREFIX = re.compile(r"^\s*(?:rt\s*@\s*\w+\s*:?\s*)+")
_LINK = re.compile(r"https?://\S+")
_EMOTICON = r"[:;=]['-]?[()]"
# Vowel signs belong to their word. An emoji, an emoticon and a Chinese character are a word each.
_WORD = regex.compile(
    r"[[\p{L}\p{N}_]--\p{Han}][[\p{L}\p{N}\p{M}_]--[\p{Han}\p{Variation_Selector}]]*"
    rf"|[\p{{Han}}\p{{So}}\p{{Extended_Pictographic}}]|{_EMOTICON}",
    regex.V1,
)
_ASCII_WORD = re.compile(rf"\w+|{_EMOTICON}", re.ASCII)  # the same, in a third of the time
SHARED_WORDS = 0.8
PICTURE_MARK = "\0"
"""Parts a text from its picture's name, where the two are compared as one string."""


def plain_words(text: str) -> list[str]:
    """Without `RT @name:`, links, case and punctuation. A text with nothing else is one word."""
    folded = unicodedata.normalize("NFKC", text.partition(PICTURE_MARK)[0]).casefold()
    pattern = _ASCII_WORD if folded.isascii() else _WORD
    return pattern.findall(_LINK.sub("", _RETWEET_PREFIX.sub("", folded))) or [folded]


def words_key(words: Iterable[str]) -> str:
    return digest(" ".join(words))


def text_key(text: str) -> str:
    """A hash that retweets share."""
    return words_key(plain_words(text))


def are_near_duplicates(words: Set[object], others: Set[object]) -> bool:
    """Whether four fifths of the words in either text are in both."""
    shared = len(words & others)
    return shared >= SHARED_WORDS * (len(words) + len(others) - shared)


def default_role(key: str) -> Role:
    """The role of a post that was given none, from its `text_key`."""
    return Role.DEV if int(key, 16) % DEV_ONE_IN == 0 else Role.TRAIN
