"""What a frozen model is shown of a post, and how it is asked for one of the scheme's labels."""

import logging
import re
from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple
from unicodedata import normalize

from labeler.core.posts import Span
from labeler.core.scheme import Scheme, Sentiment, either, plain_name, sentiment_spelt_by

logger = logging.getLogger(__name__)

_NEARBY_CHARACTERS = 300
_WHOLE_CHARACTERS = 1000
_ASPECT_CHARACTERS = 100
_CONTEXT_CHARACTERS = 600
_DESCRIPTION_CHARACTERS = 720  # for all the labels together, since every question has them
_SENTIMENTS_AS_ASKED = Sentiment.NEG, Sentiment.NEU, Sentiment.POS

_LINK = re.compile(r"https?://\S+")
_NEEDLESS_SPACE = re.compile(r"(?<=[#@]) | (?=[,.!?:])")
_UNKNOWN_TO_T5 = re.compile(r"[^ -~]|[<>{}\\^`~]")


class Excerpt(NamedTuple):
    """What a label is asked for, in the part of its post that is read."""

    text: str
    aspect: Span | None
    """Where its words are in `text`. None for the whole post, or for a category of it."""
    words: str
    category: str
    """In plain words, if the label is for one."""
    context: str


class Question(NamedTuple):
    text: str
    aspect: Span
    """Where in `text` the thing is that it asks about."""


def excerpt_of(text: str, span: Span | None, category: str = "", context: str = "") -> Excerpt:
    context = _tidy(context[:_CONTEXT_CHARACTERS])
    if span is None:
        return Excerpt(_tidy(text[:_WHOLE_CHARACTERS]), None, "", category, context)
    opening = max(0, span.start - _NEARBY_CHARACTERS)
    end = min(span.end, span.start + _ASPECT_CHARACTERS)
    before, through, whole = (
        _tidy(text[opening:stop]) for stop in (span.start, end, end + _NEARBY_CHARACTERS)
    )
    words = _tidy(text[span.start : end])
    return Excerpt(whole, Span(len(before), len(through)), words, category, context)


def _tidy(text: str) -> str:
    """Links and the spaces of tokenised text cost many tokens and tell a model nothing."""
    return _NEEDLESS_SPACE.sub("", " ".join(_LINK.sub("", text).split()))


def in_letters_of_t5(text: str) -> str:
    """Without accents, emoji and other scripts, which its vocabulary lacks."""
    return " ".join(_UNKNOWN_TO_T5.sub("", normalize("NFKD", " ".join(text.split()))).split())


class Wording:
    """The question for a scheme. `readable` leaves what the model can read of a text.

    Labels that only spell sentiments, in any order, share one question and so its readings.
    """

    def __init__(self, scheme: Scheme, readable: Callable[[str], str] = str) -> None:
        self.answers: list[str]
        self.columns = [*range(len(scheme.labels))]
        """Which of the answers stands for each label."""
        spelt = [*filter(None, map(sentiment_spelt_by, scheme.labels))]
        if len({*spelt}) == len(scheme.labels):
            self.answers = [*map(Scheme().word, Sentiment)]
            self.columns = [*map([*Sentiment].index, spelt)]
            options = [*map(Scheme().word, _SENTIMENTS_AS_ASKED)]
        else:
            room = _DESCRIPTION_CHARACTERS // len(scheme.labels)
            told = [readable(scheme.descriptions.get(x, ""))[:room] for x in scheme.labels]
            self.answers = _told_apart([readable(label_in_words(scheme, x)) for x in scheme.labels])
            options = [f"{x} ({y})" if y else x for x, y in zip(self.answers, told, strict=True)]
            for label, option in zip(scheme.labels, options, strict=True):
                if not readable(label) and option.isdecimal():
                    _warn_of_unreadable(label)
        self._options = either(options)

    def question(self, excerpt: Excerpt) -> Question:
        text, aspect, words, category, context = excerpt
        opening = text + (f"\nBackground: {context}" if context else "") + "\nIs the sentiment "
        if aspect is None and not category:
            return Question(f"{opening}of this text {self._options}?", Span(0, len(text)))
        opening += 'toward "'
        subject = " of ".join(filter(None, (category, words)))
        place = aspect or Span(len(opening), len(opening) + len(subject))
        return Question(f'{opening}{subject}" {self._options}?', place)


def label_in_words(scheme: Scheme, label: str) -> str:
    return scheme.word(sentiment_spelt_by(label) or label)


def _told_apart(names: Sequence[str]) -> list[str]:
    """The labels are numbered instead, unless each has a name of its own."""
    is_clear = all(names) and len({*map(plain_name, names)}) == len(names)
    return [x if is_clear else f"{n} {x}".strip() for n, x in enumerate(names, 1)]


@cache
def _warn_of_unreadable(label: str) -> None:
    logger.warning(
        "The teacher cannot read the label %r, and knows it only from your labels. "
        "Give it a description in English.",
        label,
    )
