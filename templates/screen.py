"""The options on the labelling screen: what each shows and stores, and its colour and key."""

import re
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

from labeler.core.scheme import Sentiment, plain_name, sentiment_spelt_by
from labeler.core.studio_form import (
    JOINER,
    NO_ASPECT,
    TEAMS_OWN,
    UNUSABLE,
    stored_label,
    stored_pair,
)
from labeler.core.tasks import UNDECIDED, Task

NO_KEY = "∅"
"""No keyboard has it. Label Studio would give an option without a key one of its own choice."""
# 9 and 0 are for "Unusable" and "No aspect". Label Studio has its own uses for h, u and v.
_LABEL_KEYS = "12345678qwert"
_LETTERS = "asdfgjklzxcbnmyiopqwert"

_SENTIMENT_COLOURS = {Sentiment.POS: "#1b9e55", Sentiment.NEU: "#4575b4", Sentiment.NEG: "#d73027"}
_STRONG_COLOURS = {Sentiment.POS: "#00592d", Sentiment.NEG: "#7f0000"}
_COLOURS = (
    *("#e08214", "#0e9aa7", "#c51b8a", "#5e4fa2", "#8c6d1f", "#7a9a01"),
    *("#1f5f6b", "#e7739f", "#2b9bf4", "#b15928", "#c9a400", "#4b4b4b"),
)
_BARE_COLOUR = "#8856a7"
_CATEGORY_COLOUR = "#6b7280"
_BOOLEANS = ("true", "false")
_IF_NAME_IS_TAKEN = {UNDECIDED: "No label yet", UNUSABLE: "Cannot be used", NO_ASPECT: "Nothing"}


class Button(NamedTuple):
    """A Label or a Choice."""

    stored: str
    name: str
    colour: str = _CATEGORY_COLOUR
    key: str = NO_KEY
    hint: str = ""
    is_former: bool = False
    """It is there only so that annotations from before a renaming still show."""

    @property
    def shown(self) -> str:
        """Label Studio finds a label by what it shows too, and takes `alias="true"` for a flag."""
        if self.stored in _BOOLEANS:
            return self.stored
        return literal(self.name) + JOINER * (self.stored == TEAMS_OWN + self.name)


def literal(text: str) -> str:
    """So that Label Studio does not take `$price` for a task's key, or `name=` for an attribute."""
    return text.replace("$", f"${JOINER}") + JOINER * text.endswith("=")


def label_buttons(task: Task) -> list[Button]:
    colours: dict[str, str] = {}
    # A label that was renamed keeps the colour of its earlier name, if that is still free.
    for name, label in [*((x, x) for x in task.labels), *task.scheme.renamed.items()]:
        if label in task.labels and (own := _colour_spelt_by(name)) and own not in colours.values():
            colours.setdefault(label, own)
    colours |= zip([x for x in task.labels if x not in colours], _COLOURS, strict=False)
    buttons = [
        Button(stored_label(task, name), name, colours[name], key, task.scheme.description(name))
        for name, key in zip(task.labels, _LABEL_KEYS, strict=False)
    ]
    return buttons + [
        x._replace(stored=stored_label(task, old), key=NO_KEY, is_former=True)
        for old, x in _former_names(task, buttons)
    ]


def _colour_spelt_by(name: str) -> str | None:
    words = plain_name(name)
    weaker = re.sub("^(very|strongly|extremely) ", "", words)
    sentiment = sentiment_spelt_by(weaker)
    return sentiment and (_SENTIMENT_COLOURS if weaker == words else _STRONG_COLOURS).get(sentiment)


def bare_button(task: Task) -> Button | None:
    """For a mark without a label. In MATE with categories, those make the marks instead."""
    if not (name := task.bare_span_label):
        return None
    if task.labels:
        key, hint = _LABEL_KEYS[len(task.labels)], "It has still to be judged"
        return Button(name, our_name(task, name), _BARE_COLOUR, key, hint)
    key, hint = NO_KEY if task.categories else "1", "Something that the post is about"
    return Button(name, name, _BARE_COLOUR, key, hint, is_former=bool(task.categories))


def our_name(task: Task, name: str) -> str:
    return _IF_NAME_IS_TAKEN[name] if task.labels and task.scheme.label_named(name) else name


def category_buttons(task: Task) -> list[Button]:
    """Each takes a letter of its name if it can. One that is added never takes another's key."""
    taken = _LABEL_KEYS[: len(task.labels) + task.spans_are_given]
    free = [x for x in _LETTERS if x not in taken] + [f"⇧+{x}" for x in _LETTERS]
    colour = _CATEGORY_COLOUR if task.labels else _BARE_COLOUR
    buttons = []
    for name in task.categories:
        words = plain_name(name).split()
        letters = [*(word[0] for word in words), *"".join(words)]
        plain = (x for x in free if len(x) == 1)
        wished = (*letters, *plain, *(f"⇧+{x}" for x in letters), *free)
        key = next((x for x in wished if x in free), NO_KEY)
        free = [x for x in free if x != key]
        buttons.append(Button(name, name, colour, key, task.scheme.description(name)))
    return buttons + [
        x._replace(stored=old, key=NO_KEY, is_former=True)
        for old, x in _former_names(task, buttons)
    ]


def implicit_buttons(task: Task, category: Button) -> list[Button]:
    """One for each label. In MATE, it is the category itself."""
    answers = [x for x in label_buttons(task) if not x.is_former] or [category]
    categories = [category.name, *(old for old, _ in _former_names(task, [category]))]
    named = [(x.name, x) for x in answers]
    labels = [*named, *_former_names(task, answers)] if task.labels else [("", category)]
    return [
        button._replace(
            stored=stored_pair(name, label),
            key=NO_KEY,
            hint="",
            is_former=name != category.name or label not in ("", button.name),
        )
        for name, (label, button) in product(categories, labels)
    ]


def _former_names(task: Task, buttons: list[Button]) -> Iterator[tuple[str, Button]]:
    by_name = {each.name: each for each in buttons}
    renamed = task.scheme.renamed.items()
    return ((old, by_name[new]) for old, new in renamed if new in by_name and old != new)
