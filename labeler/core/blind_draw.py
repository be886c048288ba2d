"""Which dev labels are a random sample of the corpus.

A text's hash gives it the role dev, and the queue offers dev posts in the order of that hash. So a
random sample is an unbroken run of labels at the start of that order. Labels that were chosen in
any other way lie scattered through it, and posts that were imported later leave gaps in it.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Mask = NDArray[np.bool_]
Rows = NDArray[np.intp]

_LEFT_OUT = 0.05
"""The share of the unlabelled posts that may have had no chance to be drawn."""
_MOSTLY = 0.8


@dataclass(frozen=True, slots=True)
class Corpus:
    """An item per post, in the queue's random order."""

    texts: NDArray[np.uint64]
    """A hash that retweets share."""
    is_labelled: Mask
    is_trainable: Mask
    is_dev: Mask
    is_dev_by_hash: Mask
    is_passed_over: Mask
    """It was skipped, or labelled with a suggestion on the screen."""
    post_imports: NDArray[np.int64]
    """The import that brought the post, or 0."""
    label_imports: NDArray[np.int64]
    """The import that brought its label, or 0."""

    def first_of_each_text(self, chosen: Mask) -> Rows:
        rows = np.flatnonzero(chosen)
        return rows[starts_of_runs(self.texts[rows])]


def starts_of_runs(values: NDArray[np.uint64]) -> Rows:
    return np.flatnonzero(np.append(True, values[1:] != values[:-1])[: len(values)])


def blind_labels(corpus: Corpus) -> Rows:
    """All dev labels that were made without a suggestion, whether drawn at random or not."""
    return corpus.first_of_each_text(corpus.is_dev & corpus.is_labelled & ~corpus.is_passed_over)


def many_cannot_be_drawn(corpus: Corpus) -> bool:
    """Whether too many unlabelled posts got their role from a file, `--split` or an original."""
    unlabelled = ~corpus.is_labelled
    return bool((unlabelled & ~_has_role_by_chance(corpus)).sum() > _LEFT_OUT * unlabelled.sum())


def blind_draw(corpus: Corpus) -> Rows:
    """The blind labels that can stand for the unlabelled posts, one for each text."""
    if corpus.is_labelled.all() or many_cannot_be_drawn(corpus):
        return np.empty(0, np.intp)
    # An import that is wholly labelled says nothing about the posts of another.
    is_eligible = np.isin(corpus.post_imports, corpus.post_imports[~corpus.is_labelled])
    is_eligible &= _has_role_by_chance(corpus) & corpus.is_dev & corpus.is_dev_by_hash
    # The queue offers one post of each text, so the others leave no gap.
    is_answered = np.isin(corpus.texts, corpus.texts[corpus.is_labelled | corpus.is_passed_over])
    is_eligible &= (corpus.is_labelled | ~is_answered) & ~corpus.is_passed_over
    rows = corpus.first_of_each_text(is_eligible)
    # A file of chosen labels, such as all the complaints, has some in the run by accident.
    files = corpus.label_imports[rows]
    in_run = np.bincount(
        corpus.label_imports[_run(corpus, rows)], minlength=files.max(initial=0) + 1
    )
    is_chosen = in_run[files] < _MOSTLY * np.bincount(files)[files]
    return _run(corpus, rows[~is_chosen | (files == 0)])


def _run(corpus: Corpus, rows: Rows) -> Rows:
    """The labelled posts in the longest first part of `rows` that has hardly any gaps."""
    is_labelled = corpus.is_labelled[rows]
    allowed = _LEFT_OUT * (1 - corpus.is_labelled.mean()) * is_labelled.cumsum()
    length = np.flatnonzero((~is_labelled).cumsum() <= allowed).max(initial=-1) + 1
    return rows[:length][is_labelled[:length]]


def _has_role_by_chance(corpus: Corpus) -> Mask:
    """Judged for each import as a whole, since a near-duplicate takes the role of its original."""
    is_first = np.zeros(len(corpus.texts), bool)
    is_first[starts_of_runs(corpus.texts)] = True
    by_hash = corpus.is_dev_by_hash
    dev, moved_out, train, moved_in = (
        np.bincount(corpus.post_imports, is_first & each)
        for each in (by_hash, by_hash & ~corpus.is_dev, ~by_hash, ~by_hash & ~corpus.is_trainable)
    )
    # Where roles were given, these two shares add up to about 1. Where the hash gave them, to 0.
    follows_hash = moved_out / dev.clip(min=1) + moved_in / train.clip(min=1) < 0.5
    # Small families move as many texts in as out, give or take chance. A large one, such as a
    # bot's posts, is all train, so no blind label would tell of it.
    is_balanced = moved_out - moved_in <= _LEFT_OUT * dev + np.sqrt(8 * moved_in) + 1
    return np.asarray(follows_hash & is_balanced)[corpus.post_imports]
