"""The scheme: the labels that annotators choose from, and what each means."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from itertools import combinations
from typing import Literal

import regex

from labeler.core.errors import LabelerError

NO_ASPECTS = "NONE"
ONLY_SPANS = "ASPECT"
AspectKinds = Literal["auto", "names", "things", "both"]
"""Names, as in "Loved Paris", or things, as in "The pizza was cold"."""
_DECORATION = regex.compile(r"^\P{L}+|\P{L}+$")  # as in "😀 Positive"


class Sentiment(StrEnum):
    POS = "POS"
    NEU = "NEU"
    NEG = "NEG"


@dataclass(frozen=True, slots=True)
class Scheme:
    labels: tuple[Sentiment, ...]
    """Their order is that of every tensor and stored list, and of the keys on the screen."""
    words: Mapping[Sentiment, str]
    """Each label in full, such as "positive". Files may use it, and the teachers answer with it."""
    descriptions: Mapping[Sentiment, str]

    @property
    def combinations(self) -> list[str]:
        sizes = range(1, len(self.labels) + 1)
        return [combination(chosen) for n in sizes for chosen in combinations(self.labels, n)]

    def label_named(self, name: str) -> Sentiment | None:
        """The label that a name such as `Pos` or `negative` spells, if it spells one."""
        plain = _DECORATION.sub("", name).casefold()
        return next((x for x, word in self.words.items() if plain in (x.casefold(), word)), None)

    def labels_named(self, given: Mapping[str, str]) -> dict[str, Sentiment]:
        """Check what the user gave as `--labels`, such as {"0": "NEG"}."""
        names = {}
        for theirs, ours in given.items():
            if (label := self.label_named(ours)) is None:
                raise LabelerError(f"--labels gives {theirs!r} as {ours!r}. Use {self}.")
            names[theirs] = label
        return names

    def __str__(self) -> str:
        return f"{', '.join(self.labels[:-1])} or {self.labels[-1]}"


SCHEME = Scheme(
    labels=tuple(Sentiment),
    words={Sentiment.POS: "positive", Sentiment.NEU: "neutral", Sentiment.NEG: "negative"},
    descriptions={
        Sentiment.POS: "The author is positive about it",
        Sentiment.NEU: "The author only mentions it",
        Sentiment.NEG: "The author is negative about it",
    },
)


def combination(sentiments: Iterable[Sentiment | None]) -> str:
    """Name the set of sentiments in a post: `NEG+NEU`, `NONE`, or `ASPECT` for bare spans."""
    return "+".join(sorted({each or ONLY_SPANS for each in sentiments})) or NO_ASPECTS
