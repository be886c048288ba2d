"""What a quota asks of a post, and the name that says it."""

from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple, Self

from labeler.core.errors import LabelerError
from labeler.core.posts import Aspect
from labeler.core.scheme import NO_ASPECTS, ONLY_SPANS, Scheme, combination, either, plain_name
from labeler.core.tasks import Task

_MOST_LISTED = 15
"""Combinations, which four labels have. Twelve have 4,095."""


class Wanted(NamedTuple):
    """One of `NEG+NEU`, `NEG+`, `service` and `service:NEG`.

    The first is a combination: a post with exactly those labels. The others are filled by any
    post that has such an aspect, whatever else it has.
    """

    labels: tuple[str, ...] = ()
    category: str | None = None
    is_combination: bool = False

    @classmethod
    def named(cls, name: str, scheme: Scheme) -> Self:
        """From a name that labeler wrote, perhaps before its parts were renamed or merged."""
        now = scheme.current_name
        category, _, label = name.partition(":")
        if label:
            return cls((now(label),), now(category))
        if now(name) in scheme.categories:
            return cls(category=now(name))
        labels = {now(each) for each in name.split("+") if each} - {NO_ASPECTS}
        return cls(tuple(sorted(labels)), is_combination=not name.endswith("+"))

    def __str__(self) -> str:
        if self.category:
            return ":".join([self.category, *self.labels])
        return combination(self.labels) + ("" if self.is_combination else "+")


def filled_by(label: Iterable[Aspect]) -> frozenset[str]:
    """The names of all the quotas that a post with this label can fill."""
    return _filled_by(frozenset((each.sentiment or ONLY_SPANS, each.category) for each in label))


@lru_cache(maxsize=4096)
def _filled_by(kinds: frozenset[tuple[str, str | None]]) -> frozenset[str]:
    wanted = [Wanted(tuple(label for label, _ in kinds), is_combination=True)]
    for label, category in kinds:
        wanted.append(Wanted((label,)))
        if category:
            wanted += [Wanted(category=category), Wanted((label,), category)]
    return frozenset(map(str, wanted))


def usual_names(task: Task, labelled: Iterable[str]) -> list[str]:
    """Those that a bare number asks for: each combination or, if they are many, each label.

    `labelled` are the combinations that labels have.
    """
    names = task.combinations(labelled)
    if len(names) <= _MOST_LISTED:
        return names
    return [str(Wanted((label,))) for label in task.scheme.labels]


def name_meant_by(typed: str, task: Task) -> str:
    """The name of a quota, from the user's spelling of it."""
    scheme, typed = task.scheme, typed.strip()
    first, colon, label = typed.partition(":")
    category = scheme.category_named(first)
    if colon:
        if category is None:
            known = f"Use {either(scheme.categories)}." if scheme.categories else "There are none."
            raise LabelerError(f"{first.strip()!r} is not a category of this project. {known}")
        return str(Wanted(_labels_named([label], typed, scheme), category))
    # Labels may be spelt loosely, so "no good" could pass for the label "good".
    if category and plain_name(category) == plain_name(typed):
        return category
    # A team may have a label "none", as in stance. Where no post lacks a label, it is meant.
    is_own = scheme.label_named(typed) and (typed != typed.upper() or task.labels_whole_post)
    if typed.upper() in (NO_ASPECTS, ONLY_SPANS) and not is_own:
        return typed.upper()
    if typed.endswith("+") and typed.count("+") == 1:
        return str(Wanted(_labels_named([typed[:-1]], typed, scheme)))
    if category and "+" not in typed and not scheme.label_named(typed):
        return category
    return combination(_labels_named(typed.split("+"), typed, scheme))


def _labels_named(parts: Iterable[str], typed: str, scheme: Scheme) -> tuple[str, ...]:
    labels = [None if {*part} & {*"+:"} else scheme.label_named(part) for part in parts]
    if None in labels:
        remedy = f"Give {scheme}, or several joined with +, or {NO_ASPECTS}."
        if scheme.categories:
            example = Wanted(scheme.labels[:1], scheme.categories[0])
            remedy += f" Or give a category, alone or with one label, as in {example}."
        raise LabelerError(f"{typed!r} is not a combination of this project's labels. {remedy}")
    return tuple(filter(None, labels))
