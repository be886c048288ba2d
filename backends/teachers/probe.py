"""The span teacher that serves: a regression on frozen states, which learns a label at once."""

import logging
from collections.abc import Sequence
from typing import get_args

import numpy as np

from labeler.backends.inputs import Features, ModelInput
from labeler.backends.teachers.regression import Penalties, Regression, split_like
from labeler.backends.teachers.spans import tags_in
from labeler.backends.teachers.starter import Kind
from labeler.backends.teachers.students import Cases, Students, likelihood
from labeler.backends.teachers.word_states import WordStates
from labeler.backends.words import Tag
from labeler.core.posts import Post
from labeler.core.scheme import AspectKinds
from labeler.core.words import word_spans

logger = logging.getLogger(__name__)

_PENALTIES = Penalties(weights=0.03, scale=5, bias=3)
_MOST_WORDS = 12_000  # so that a fit takes about a second
_MOST_ANSWERED_WORDS = 24_000
_WORDS_AT_ONCE = 4000
_DECISIVE = 10.0  # the log-likelihood by which labels must favour a kind to overrule the guess
_CLEARLY_MORE = 1.3
_GUESS_SIZES = ((32, 1000), (128, 4000))  # posts and words; more are read only for a close call
_AFTER_AN_ASPECT = np.array([1, 1 / 8, 2], np.float32)  # what each `Tag`'s chance is multiplied by
_DESCRIPTIONS: dict[Kind, str] = {
    "names": 'names, such as "Paris"',
    "things": 'things, such as "the battery"',
    "both": "both names and things",
}


class SpanProbe:
    """It starts from the starter set's names, things or both, and corrects that by the labels."""

    def __init__(
        self, states: WordStates, students: Students, kind: AspectKinds, *, announces: bool = False
    ) -> None:
        self._students = students
        self._states = states
        self._given_kind = kind
        self._announces = announces
        self._announced: Kind | None = None
        self.sample: Sequence[str] = ()
        """Texts to guess the kind from. Without any, it goes by those that it is asked about."""
        self.fit(())

    def fit(self, labelled: Sequence[ModelInput]) -> None:
        """Of very many labels, the first count."""
        self._labelled = [item.post for item in labelled]
        self._kind_of_labels: dict[Kind, float] | None = None
        self._fitted: dict[Kind, Regression] = {}

    def tags(self, items: Sequence[ModelInput]) -> list[Features]:
        texts = [item.post.text for item in items]
        found = self._tagged(texts, self._regression(self.kind(texts))) if texts else []
        return [*map(joined_up, found)]

    def _tagged(self, texts: Sequence[str], regression: Regression) -> list[Features]:
        found: list[Features] = []
        while len(found) < len(texts):
            some = _first_words(texts[len(found) :], _WORDS_AT_ONCE)
            rows = self._states.rows(some)
            found += split_like(regression.chances(np.concatenate(rows)), rows)
        return found

    def _cases(self, posts: Sequence[Post], most: int = _MOST_WORDS) -> Cases:
        texts = _first_words([post.text for post in posts], most)
        wanted = [tag for x in posts[: len(texts)] for tag in tags_in(x.text, x.given_spans)]
        return np.concatenate(self._states.rows(texts))[:most], wanted[:most]

    def _regression(self, kind: Kind) -> Regression:
        if kind not in self._fitted:
            prior = self._states.prior(kind)

            def student(answered: Sequence[Post]) -> Regression:
                return prior.fitted(*self._cases(answered, _MOST_ANSWERED_WORDS), _PENALTIES)

            labels = self._cases(self._labelled) if self._labelled else None
            start = self._students.best(self._states.prior_name(kind), prior, student, labels)
            self._fitted[kind] = start.fitted(*labels, _PENALTIES) if labels else start
        return self._fitted[kind]

    def kind(self, asked: Sequence[str] = ()) -> Kind:
        if self._kind_of_labels is None:
            self._kind_of_labels = self._likelihoods()
        best = max(self._kind_of_labels.values())
        possible = [x for x, fit in self._kind_of_labels.items() if fit > best - _DECISIVE]
        kind, source = max(possible, key=self._kind_of_labels.__getitem__), "your labels"
        if self._given_kind != "auto" and self._given_kind in possible:
            kind, source = self._given_kind, "the setting scheme.aspects"
        elif self._given_kind == "auto" and len(possible) > 1:
            guess = self._guess(self.sample or asked)
            if guess in possible:
                kind, source = guess, "the posts"
        if self._announces and kind != self._announced:
            self._announced = kind
            logger.info("Going by %s, aspects are %s.", source, _DESCRIPTIONS[kind])
        return kind

    def _likelihoods(self) -> dict[Kind, float]:
        """The log-likelihood of the labels under each kind."""
        kinds: tuple[Kind, ...] = get_args(Kind)
        if not self._labelled:
            return dict.fromkeys(kinds, 0.0)
        labels = self._cases(self._labelled)
        return {kind: likelihood(self._states.prior(kind), labels) for kind in kinds}

    def _guess(self, texts: Sequence[str]) -> Kind:
        """Whichever the texts mention clearly more often, and otherwise both."""
        for most_posts, most_words in _GUESS_SIZES:
            some = _first_words(texts[:most_posts], most_words)
            names, things = self._count("names", some), self._count("things", some)
            if max(names, things) > _CLEARLY_MORE * min(names, things):
                return "names" if names > things else "things"
        return "both"

    def _count(self, kind: Kind, texts: Sequence[str]) -> float:
        tags = self._tagged(texts, self._states.prior(kind))
        return sum(float(each[:, Tag.BEGINS].sum()) for each in tags)


def joined_up(tags: Features) -> Features:
    """The regression tags each word alone, and so cuts phrases in two. Aspects seldom touch."""
    in_aspect = np.zeros_like(tags[:, :1])
    in_aspect[1:, 0] = 1 - tags[:-1, Tag.OUTSIDE]
    weighed = tags * _AFTER_AN_ASPECT**in_aspect
    chances: Features = weighed / weighed.sum(1, keepdims=True)
    return chances


def _first_words(texts: Sequence[str], most: int) -> list[str]:
    """The first texts, up to the one with which they reach `most` words."""
    taken, words = [], 0
    for text in texts:
        if words >= most:
            break
        taken.append(text)
        words += len(word_spans(text))
    return taken
