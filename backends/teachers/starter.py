"""The starter set, and the regressions that are fitted to it before a project has any labels.

Reading the set takes the default models minutes, so their regressions ship with labeler.
Other models read it once per project.
"""

import re
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Literal

from safetensors.numpy import load_file

from labeler import templates
from labeler.backends.inputs import FeatureCache, Features
from labeler.backends.teachers.regression import Regression
from labeler.core.posts import Aspect, Post, digest
from labeler.core.progress import silent
from labeler.core.scheme import Sentiment

Kind = Literal["names", "things", "both"]

POSTS_FILE = templates.FOLDER / "starter" / "posts.txt"
LANGUAGES_FILE = templates.FOLDER / "starter" / "languages.txt"
PRIORS_FILE = templates.FOLDER / "starter" / "priors.safetensors"

_MARKED = re.compile(r"([\[{])(.+?)[\]}]([-+=])")
_OPENINGS: dict[Kind, str] = {"names": "{", "things": "[", "both": "{["}
_SIGNS = {"+": Sentiment.POS, "=": Sentiment.NEU, "-": Sentiment.NEG}


@cache
def _lines(file: Path = POSTS_FILE) -> list[str]:
    lines = file.read_text("utf-8").splitlines()
    return [line for line in lines if line and not line.startswith("#")]


def starter_posts(kind: Kind, *, multilingual: bool = False) -> list[Post]:
    """The English posts, and perhaps the others, labelled with their aspects of this kind."""
    lines = _lines() + (_lines(LANGUAGES_FILE) if multilingual else [])
    return [_post(line, _OPENINGS[kind]) for line in lines]


def other_languages_digest() -> str:
    return digest(*_lines(LANGUAGES_FILE))


def _post(line: str, openings: str) -> Post:
    text, aspects, copied = "", [], 0
    for match in _MARKED.finditer(line):
        opening, words, sign = match.groups()
        text += line[copied : match.start()]
        if opening in openings:
            aspects.append(Aspect(len(text), len(text) + len(words), _SIGNS[sign]))
        text += words
        copied = match.end()
    return Post("", text + line[copied:], aspects=tuple(aspects))


def prior_key(name: str) -> str:
    return f"{name} {digest(*_lines())}"


@cache
def _known_priors() -> dict[str, Features]:
    """Those that ship, to which this process adds the ones that it has fitted."""
    return load_file(PRIORS_FILE)


def prior(
    name: str, classes: int, fit: Callable[[], Regression], stored: FeatureCache
) -> Regression:
    """`name` says what `fit` learns from the starter set, and with which models."""
    key, known = prior_key(name), _known_priors()

    def compute(_: Sequence[str]) -> dict[str, Features]:
        return {key: fit().packed()}

    if key not in known:
        known |= stored("starter set", [key], compute, 1, "", silent, keep=True)
    return Regression.unpacked(known[key], classes)
