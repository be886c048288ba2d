"""What each Label and Choice of a labelling config stands for."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element

import regex
from defusedxml import ElementTree

from labeler.core.scheme import Label, sentiment_spelt_by
from labeler.core.studio_form import (
    CATEGORY_TAG,
    IMPLICIT_TAG,
    JOINER,
    NO_ASPECT,
    PAIR_SIGN,
    TEAMS_OWN,
    UNUSABLE,
    Form,
    Option,
)
from labeler.core.studio_results import category_in, category_of_tag, pair_in
from labeler.core.tasks import Task

_ASPECT = regex.compile("aspect|target|undecided", regex.IGNORECASE)
_NO_TOPIC = regex.compile("aspect|target|opinion", regex.IGNORECASE)
_CONTROLS = ("Labels", "Choices", "Taxonomy")


class Meaning(NamedTuple):
    option: Option
    shown: str
    """What annotators see, where results hold an alias. Empty for labeler's own options."""
    label: Label | None = None
    category: str | None = None


def options_by_tag(
    config: str, task: Task, label_names: Mapping[str, str]
) -> dict[str, list[Meaning]]:
    """The SDK's own list of a tag's options has lost the paths of a taxonomy."""
    root = ElementTree.fromstring(config)
    return {
        control.get("name", ""): [
            _meaning(*each, task, label_names) for each in _options(control, control, ())
        ]
        for control in root.iter()
        if control.tag in _CONTROLS
    }


def _options(
    control: Element, parent: Element, path: tuple[str, ...]
) -> Iterator[tuple[Option, str]]:
    for tag in parent:
        stored = tag.get("alias") or tag.get("value")
        if tag.tag in ("Label", "Choice") and stored:
            value = (*path, stored) if control.tag == "Taxonomy" else stored
            yield (
                Option(control.get("name", ""), control.tag.lower(), value),
                tag.get("value", "").replace(JOINER, ""),
            )
            yield from _options(control, tag, (*path, stored))
        elif tag.tag not in _CONTROLS:
            yield from _options(control, tag, path)


def _meaning(option: Option, shown: str, task: Task, label_names: Mapping[str, str]) -> Meaning:
    scheme, stored = task.scheme, option.value
    if not isinstance(stored, str):
        category, name = pair_in(stored, scheme) or (category_in(stored, scheme), "")
        return Meaning(option, shown, scheme.label_named(name), category)
    if option.tag == IMPLICIT_TAG and PAIR_SIGN in stored:
        category, _, name = stored.partition(PAIR_SIGN)
        return Meaning(option, shown, scheme.label_named(name), scheme.category_named(category))
    is_verdict = option.kind == "choices" and stored in (NO_ASPECT, UNUSABLE, PAIR_SIGN)
    if is_verdict or (stored == task.bare_span_label and option.tag != CATEGORY_TAG):
        return Meaning(option, "")
    names = [stored.removeprefix(TEAMS_OWN), shown]
    given = [label_names[name] for name in names if name in label_names]
    if label := next(filter(None, map(scheme.label_named, given + names)), None):
        return Meaning(option, shown, label, category_of_tag(option.tag, scheme))
    return Meaning(option, shown, None, next(filter(None, map(scheme.category_named, names)), None))


class Tags(NamedTuple):
    """The options of the tags that have each job. A tag may have several jobs."""

    marking: list[Meaning]
    """It makes the marks or, in a sentence project, is the first choice about the post."""
    judging: list[Meaning]
    categorising: list[Meaning]
    implicit: list[Meaning]

    def form(self, task: Task, on: str) -> Form:
        judging = self.judging if task.judges_sentiment else []
        labels = _first_of((x.label, x) for x in judging if x.label)
        if task.has_spans and (self.judging is not self.marking or task.bare_span_label):
            is_judged_apart = self.judging is not self.marking
            bare = [x for x in self.marking if not x.category and (is_judged_apart or not x.label)]
            # One named Aspect or Target is the one that we suggest.
            bare.sort(key=lambda each: not _ASPECT.search(str(each.option.value)))
            labels |= _first_of((None, x) for x in bare)
        categories = _first_of(
            (x.category, x) for x in self.categorising if x.category and not x.label
        )
        pairs = (x for x in self.implicit if x.category and bool(x.label) == task.judges_sentiment)
        return Form(
            task, on, labels, categories, _first_of(((x.category, x.label), x) for x in pairs)
        )

    def their_labels(self, task: Task) -> list[str]:
        """As a scheme for this config would name them."""
        judging = self.judging if task.judges_sentiment else []
        is_bare = _ASPECT.search if task.spans_are_given else lambda _: False
        names = (x.shown for x in judging if x.label or not is_bare(x.shown))
        return [*dict.fromkeys(filter(None, names))]

    def their_categories(self) -> list[str]:
        names = (x.shown for x in self.categorising if not x.label and not _NO_TOPIC.match(x.shown))
        found = [*dict.fromkeys(filter(None, names))]
        return found if len(found) > 1 else []


def tags_with(
    task: Task, control: Any, beside: Sequence[Any], options: Mapping[str, list[Meaning]]
) -> Tags:
    """Given the tag that makes marks or judges whole posts, and the others on the same text."""
    own = options[control.name]
    others = [(x, options[x.name]) for x in beside if options.get(x.name)]
    if not task.has_spans:
        tags = [own, *(found for x, found in others if x.tag != "Labels")]
        pairs = [x for found in tags if any(y.category for y in found) for x in found]
        return Tags(own, [x for x in own if not x.category], [], pairs)

    def as_labels(found: list[Meaning]) -> tuple[int, bool, bool]:
        spells_sentiment = any(sentiment_spelt_by(x.shown) for x in found)
        return len({x.label for x in found} - {None}), spells_sentiment, len(found) > 1

    per_region = [(x, found) for x, found in others if is_set(x, "perRegion", "true")]
    choices = [found for x, found in per_region if x.tag == "Choices" and task.judges_sentiment]
    judging = max([own, *choices], key=as_labels)
    on_spans = [own, *(y for _, y in per_region), *(y for x, y in others if x.tag == "Labels")]
    categorising = max(
        (x for x in on_spans if x is not judging or not task.judges_sentiment),
        key=lambda found: (len({x.category for x in found} - {None}), len(found)),
        default=[],
    )
    implicit = options.get(IMPLICIT_TAG, []) if task.has_implicit else []
    return Tags(own, judging, categorising, implicit)


def _first_of(keyed: Iterable[tuple[Any, Meaning]]) -> dict[Any, Option]:
    """Our config has a renamed label's earlier names after today's."""
    return {key: meaning.option for key, meaning in reversed([*keyed])}


def targets(control: Any) -> list[str]:
    return [name.strip() for name in control.to_name]


def is_set(tag: Any, attribute: str, value: str) -> bool:
    return bool(tag.attr.get(attribute, "").lower() == value)
