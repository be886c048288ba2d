"""The options of a Label Studio config that stand for our labels and categories."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from itertools import product
from typing import Any, NamedTuple

from labeler.core.posts import Aspect
from labeler.core.scheme import Label, sentiment_spelt_by
from labeler.core.tasks import Task

NO_ASPECT = "No aspect"
UNUSABLE = "Unusable"

# The tags of our own config.
TEXT_TAG = "text"
MARK_TAG = "aspect"
WHOLE_POST_TAG = "sentiment"
CATEGORY_TAG = "category"
IMPLICIT_TAG = "implicit"

# No name of a scheme holds a colon, so these can be told from any.
TEAMS_OWN = "label:"
"""Goes before a team's label that has the name of one of our own options."""
PAIR_SIGN = ":"
"""Joins an implicit aspect's category and label, as in a quota."""
JOINER = "\u2060"
"""It is invisible, and keeps Label Studio from reading a name that we show as something else."""


class Option(NamedTuple):
    """What a result holds once a Label or a Choice has been picked."""

    tag: str
    kind: str
    """The result's type: labels, choices or taxonomy."""
    value: str | tuple[str, ...]
    """In a taxonomy, it is a path."""


@dataclass(frozen=True)
class Form:
    task: Task
    on: str
    """The tag that the options are attached to."""
    labels: Mapping[Label | None, Option]
    """None is a span without one."""
    categories: Mapping[str, Option] = field(default_factory=dict)
    """Of spans."""
    implicit: Mapping[tuple[str, Label | None], Option] = field(default_factory=dict)
    """By category and label."""

    def result(self, text: str, aspects: Iterable[Aspect]) -> list[dict[str, Any]]:
        return self.named_result(text, ((f"aspect{n}", x) for n, x in enumerate(aspects)))

    def named_result(self, text: str, named: Iterable[tuple[str, Aspect]]) -> list[dict[str, Any]]:
        """What the config has no option for is left out, or Label Studio would refuse the lot."""
        items: dict[object, dict[str, Any]] = {}
        for name, aspect in named:
            is_mark = self.task.has_spans and not aspect.is_implicit
            place = aspect.span._asdict() | {"text": text[slice(*aspect.span)]} if is_mark else {}
            for tag, kind, value in self._options(aspect):
                new = {"id": name, "from_name": tag, "to_name": self.on, "type": kind}
                # The screen shows only the first item of a tag that is about the whole post.
                item = items.setdefault((tag, is_mark and name), {**new, "value": {**place}})
                item["value"].setdefault(kind, []).append(
                    value if isinstance(value, str) else [*value]
                )
        return [*items.values()]

    def _options(self, aspect: Aspect) -> Iterator[Option]:
        label = aspect.sentiment if self.task.judges_sentiment else None
        category = aspect.category or ""
        if aspect.is_implicit:
            options = [self.implicit.get((category, label))]
        else:
            options = [self.labels.get(label) if label else None, self.categories.get(category)]
            needs_mark = self.task.has_spans and not any(x and x.kind == "labels" for x in options)
            is_unjudged = self.task.spans_are_given and not options[0]
            if needs_mark or is_unjudged:
                if None not in self.labels:
                    return
                is_taken = any(x and x.tag == self.labels[None].tag for x in options)
                options.insert(0, None if is_taken else self.labels[None])
        # A mark shows the label of its first item.
        yield from sorted(filter(None, options), key=lambda each: each.kind != "labels")


@cache
def own_form(task: Task) -> Form:
    """That of the config which labeler makes."""
    tag, kind = (MARK_TAG, "labels") if task.has_spans else (WHOLE_POST_TAG, "choices")
    labels: dict[Label | None, Option] = {
        x: Option(tag, kind, stored_label(task, x)) for x in task.labels
    }
    if task.bare_span_label:
        labels[None] = Option(tag, kind, task.bare_span_label)
    categories = {x: Option(CATEGORY_TAG, "labels", x) for x in task.categories if task.has_spans}
    pairs = product(task.categories if task.has_implicit else (), task.labels or [None])
    implicit = {pair: Option(IMPLICIT_TAG, "choices", stored_pair(*pair)) for pair in pairs}
    return Form(task, TEXT_TAG, labels, categories, implicit)


def stored_label(task: Task, label: str) -> str:
    ours = (task.bare_span_label,) if task.has_spans else (NO_ASPECT, UNUSABLE)
    return f"{TEAMS_OWN * (label in ours)}{label}"


def stored_pair(category: str, label: str | None) -> str:
    return f"{category}{PAIR_SIGN}{label or ''}"


def label_noun(task: Task) -> str:
    """What annotators would call one of the labels."""
    return "sentiment" if all(map(sentiment_spelt_by, task.labels)) else "label"
