"""Finding the span that a claim's words or offsets mean. What is unclear is never guessed."""

import re
from functools import lru_cache
from typing import Any

import regex

from labeler.core.claims import Claim, Mark, is_missing
from labeler.core.posts import (
    MAX_ASPECTS,
    Aspect,
    Span,
    in_reading_order,
    trimmed_aspect,
)

_WHOLE_NUMBER = re.compile(r"\s*(\d{1,9})(\.0*)?\s*")
_UNSPACED = regex.compile(r"[^\p{ASCII}\p{Latin}\p{Cyrillic}\p{Greek}]")


def given_spans(text: str, claims: list[Claim]) -> tuple[Span, ...]:
    """For MASC: the spans of the first claim that has clear ones, whatever its sentiments."""
    found = (clear_spans(text, claim.marks or []) for claim in claims)
    return next(filter(None, found), ())


def clear_spans(text: str, marks: list[Mark]) -> tuple[Span, ...]:
    try:
        return checked_spans(text, marks)
    except ValueError:
        return ()


def checked_spans(text: str, marks: list[Mark]) -> tuple[Span, ...]:
    """In reading order. Raises ValueError if one is unclear, or two overlap."""
    explicit = (mark for mark in marks[:MAX_ASPECTS] if not mark.is_implicit)
    aspects = in_reading_order(Aspect(*located(text, mark), None) for mark in explicit)
    return tuple(each.span for each in aspects)


def located(text: str, mark: Mark) -> Span:
    """Raises ValueError unless the mark can be only one span."""
    words = None if mark.text is None else str(mark.text).strip()
    start, end = _whole_number(mark.start), _whole_number(mark.end)
    if start is None:
        if not words:
            raise ValueError("it has a sentiment and no aspect")
        ordinal = _whole_number(mark.ordinal)
        return _found(text, words) if ordinal is None else _by_ordinal(text, words, ordinal)
    if end is None:
        end = start + len(words or "")
    span = trimmed_aspect(text, start, end, None).span
    if words is not None and words.split() != (held := text[span.start : span.end]).split():
        raise ValueError(
            f"the span {start}-{end} holds {held[:80]!r}, not {words[:80]!r} "
            "(offsets count code points, and the end is exclusive)"
        )
    return span


def _whole_number(value: Any) -> int | None:
    if type(value) is int and value >= 0:
        return value
    if is_missing(value):
        return None
    match = _WHOLE_NUMBER.fullmatch(str(value))
    if match is None:
        raise ValueError(f"the offset {str(value)[:40]!r} is not a whole number")
    return int(match[1])


def _by_ordinal(text: str, words: str, ordinal: int) -> Span:
    """As SetFit counts them: in this very case, and inside other words too."""
    start = -1
    for _ in range(ordinal + 1):
        if (start := text.find(words, start + 1)) < 0:
            raise ValueError(f"the text has no {words[:80]!r} with the ordinal {ordinal}")
    return Span(start, start + len(words))


def occurrences(text: str, words: str) -> list[Span]:
    """Where the text has these whole words, in any case and with any spacing."""
    words = " ".join(words.split())
    matches = _whole_words(words).finditer(text) if 0 < len(words) <= len(text) else ()
    return [Span(*match.span()) for match in matches]


def _found(text: str, words: str) -> Span:
    spans = occurrences(text, words)
    if not spans:
        raise ValueError(f"the aspect {words[:80]!r} is not among the text's words")
    if len(spans) > 1:
        raise ValueError(
            f"the aspect {words[:80]!r} is ambiguous: it occurs {len(spans)} times, with no offset"
        )
    return spans[0]


@lru_cache(8192)
def _whole_words(words: str) -> re.Pattern[str]:
    """So that "bar" is not found in "barely". Scripts such as Chinese have no such edges.

    Tokenised text may have spaces around punctuation: "chef's" is found in "the chef 's soup".
    """
    before = "" if _UNSPACED.match(words[0]) else r"(?<!\w)"
    after = "" if _UNSPACED.match(words[-1]) else r"(?!\w)"
    parts = (r"\s*".join(map(re.escape, re.findall(r"\w+|\S", word))) for word in words.split())
    return re.compile(before + r"\s+".join(parts) + after, re.IGNORECASE)
