"""The scheme: the labels and categories that annotators choose from, and what each means."""

import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from itertools import combinations
from typing import Literal
from unicodedata import normalize

import regex

from labeler.core.errors import LabelerError

NO_ASPECTS = "NONE"
ONLY_SPANS = "ASPECT"
MOST_LABELS = 12
MOST_CATEGORIES = 50
LONGEST_NAME = 50
LONGEST_DESCRIPTION = 500
LONGEST_GUIDELINE = 20_000
ENGLISH = "en"
MIXED_LANGUAGES = "mul"
"""ISO 639's code for several languages."""
AspectKinds = Literal["auto", "names", "things", "both"]
"""Names, as in "Loved Paris", or things, as in "The pizza was cold"."""
Label = str

_DECORATION = regex.compile(r"^\P{L}+|\P{L}+$")  # as in "😀 Positive"
_SEPARATORS = regex.compile(r"(?<=[^\s_#])[\s_#]+(?=[^\s_#])")
_IN_QUOTAS = "+:,="
_UNPRINTABLE = regex.compile(r"[\p{Cc}\p{Cs}\p{Zl}\p{Zp}\ufffe\uffff]")


class Sentiment(StrEnum):
    """The labels of the default scheme."""

    POS = "POS"
    NEU = "NEU"
    NEG = "NEG"


_WORDS: Mapping[str, str] = {
    Sentiment.POS: "positive",
    Sentiment.NEU: "neutral",
    Sentiment.NEG: "negative",
}
_DESCRIPTIONS: Mapping[str, str] = {
    Sentiment.POS: "The author is positive about it",
    Sentiment.NEU: "The author only mentions it",
    Sentiment.NEG: "The author is negative about it",
}
_SENTIMENTS = {str(each): each for each in Sentiment}
_SPELT = {spelling: x for x in Sentiment for spelling in (x.casefold(), _WORDS[x])}


def as_label(name: str) -> Label:
    """Programs may compare the default labels with `is`, so those are always `Sentiment`s."""
    return _SENTIMENTS.get(name, name)


def plain_name(name: str) -> str:
    """What `FOOD#QUALITY`, `food_quality` and `Food quality` share."""
    return _SEPARATORS.sub(" ", normalize("NFKC", name).casefold().strip())


def sentiment_spelt_by(name: str) -> Sentiment | None:
    """For `Pos` or `negative`, say, but not for `mixed` or `very positive`."""
    return _SPELT.get(plain_name(name))


@dataclass(frozen=True)
class Scheme:
    labels: tuple[Label, ...] = tuple(Sentiment)
    """Their order is that of every tensor and stored list, and of the keys on the screen."""
    categories: tuple[str, ...] = ()
    descriptions: Mapping[str, str] = field(default_factory=dict, hash=False)
    """The team's own, by the name of a label or category."""
    guideline: str = ""
    language: str = ENGLISH
    renamed: Mapping[str, str] = field(default_factory=dict, hash=False)
    """Today's name for each earlier one, which old annotations, files and models still use."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "labels", tuple(map(as_label, self.labels)))

    @property
    def is_multilingual(self) -> bool:
        """Whether its posts need the multilingual models."""
        return self.language != ENGLISH

    def word(self, name: str) -> str:
        """A label or category as a sentence would have it: "positive", "food quality"."""
        return _WORDS.get(name) or _SEPARATORS.sub(" ", name.lower() if name.isupper() else name)

    def description(self, name: str) -> str:
        return self.descriptions.get(name) or _DESCRIPTIONS.get(name, "")

    def current_name(self, name: str) -> str:
        return as_label(self.renamed.get(name, name))

    def label_named(self, name: str) -> Label | None:
        """The label that a name such as `Pos` or `negative` spells, if it spells one."""
        return _looked_up(name, self._label_spellings)

    def category_named(self, name: str) -> str | None:
        return _looked_up(name, self._category_spellings)

    @cached_property
    def _label_spellings(self) -> dict[str, str]:
        given = self._spellings(self.labels)
        means = {_SPELT[name]: label for name, label in given.items() if name in _SPELT}
        return {name: means[each] for name, each in _SPELT.items() if each in means} | given

    @cached_property
    def _category_spellings(self) -> dict[str, str]:
        return self._spellings(self.categories)

    def _spellings(self, names: Sequence[str]) -> dict[str, str]:
        former = {plain_name(old): as_label(x) for old, x in self.renamed.items() if x in names}
        return former | {plain_name(name): name for name in names}

    def labels_named(self, given: Mapping[str, str]) -> dict[str, Label]:
        """Check what the user gave as `--labels`, such as {"0": "NEG"}."""
        names = {}
        for theirs, ours in given.items():
            if (label := self.label_named(ours)) is None:
                raise LabelerError(f"--labels gives {theirs!r} as {ours!r}. Use {self}.")
            names[theirs] = label
        return names

    def covers(self, other: Scheme) -> bool:
        """Whether a model of this scheme can give each label and category of a later one."""
        mine = {other.current_name(name) for name in (*self.labels, *self.categories)}
        return mine >= {*other.labels, *other.categories}

    @property
    def combinations(self) -> list[str]:
        sizes = range(1, len(self.labels) + 1)
        return [combination(chosen) for n in sizes for chosen in combinations(self.labels, n)]

    def check(self) -> None:
        """Raises ValueError, with the reason, unless a project can have it."""
        if not 2 <= len(self.labels) <= MOST_LABELS:
            raise ValueError(f"give from 2 to {MOST_LABELS} labels, not {len(self.labels)}")
        if len(self.categories) > MOST_CATEGORIES:
            raise ValueError(
                f"give at most {MOST_CATEGORIES} categories, not {len(self.categories)}"
            )
        check_names([*self.labels, *self.categories])
        names = {plain_name(each): each for each in (*self.labels, *self.categories)}
        for old, new in self.renamed.items():
            if new not in names.values():
                raise ValueError(f"{old!r} was renamed to {new!r}, which is no label or category")
            if names.get(plain_name(old), new) != new:
                raise ValueError(f"{old!r} is an earlier name of {new!r}, so choose another")
        for name, text in self.descriptions.items():
            _check_text(f"the description of {name!r}", text, LONGEST_DESCRIPTION)
        _check_text("the guideline", self.guideline, LONGEST_GUIDELINE)

    def __str__(self) -> str:
        return either(self.labels)


def _looked_up(name: str, spellings: Mapping[str, str]) -> str | None:
    plain = plain_name(name)
    return spellings.get(plain) or spellings.get(_DECORATION.sub("", plain))


def check_names(names: Iterable[str]) -> None:
    """Raises ValueError for one that is repeated, or that a quota could not name."""
    seen = set()
    for name in names:
        if not name or name != name.strip() or _UNPRINTABLE.search(name):
            raise ValueError(f"the name {name!r} is empty, or has stray spaces or control codes")
        if len(name) > LONGEST_NAME:
            raise ValueError(f"the name {name[:60]!r} has over {LONGEST_NAME} characters")
        if sign := next((each for each in _IN_QUOTAS if each in name), None):
            raise ValueError(f"the name {name!r} holds {sign!r}, and quotas need + : , and =")
        if name in (NO_ASPECTS, ONLY_SPANS):
            raise ValueError(f"the name {name!r} is reserved, since quotas use it")
        if plain_name(name) in seen:
            raise ValueError(f"the name {name!r} is repeated")
        seen.add(plain_name(name))


def _check_text(what: str, text: str, longest: int) -> None:
    if len(text) > longest:
        raise ValueError(f"{what} has over {longest:,} characters")
    if _UNPRINTABLE.search(" ".join(regex.split(r"[\t\r\n\u2028\u2029]", text))):
        raise ValueError(f"{what} holds control codes, so it is not plain text")


def either(names: Sequence[str]) -> str:
    return " or ".join(filter(None, (", ".join(names[:-1]), *names[-1:])))


def offer(labels: Iterable[str], categories: Iterable[str] = ()) -> str:
    """The advice to take the names that a file or a Label Studio project has as the scheme."""
    given = {"--labels": [*labels], "--categories": [*categories]}
    options = " ".join(
        f"{option}={shlex.quote(','.join(names))}"
        if names[0].startswith("-")
        else f"{option} {shlex.quote(','.join(names))}"
        for option, names in given.items()
        if names
    )
    return f"To use these names, run `labeler scheme set {options}` and try again."


def combination(labels: Iterable[Label | None]) -> str:
    """Name the set of labels in a post: `NEG+NEU`, `NONE`, or `ASPECT` for bare spans."""
    return "+".join(sorted({each or ONLY_SPANS for each in labels})) or NO_ASPECTS
