"""Where a Label Studio project keeps the text, the picture and the sentiment labels."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import regex
from label_studio_sdk.label_interface.interface import LabelInterface

from labeler.core.errors import LabelerError
from labeler.core.posts import Post, is_storable
from labeler.core.records import task_post
from labeler.core.scheme import SCHEME, Label
from labeler.core.studio_results import CONTEXT_KEY, POST_ID_KEY, REASON_KEY
from labeler.core.tasks import Task

_KEY_IN_CONFIG = regex.compile(r"""\bvalue\w*\s*=\s*["'][^"'$]*\$(\w+(?:\.\w+)*)""")
_LINE_KEY = "$undefined$"  # under which Label Studio keeps each line of an imported .txt file
_ASPECT = regex.compile("aspect|target", regex.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Layout:
    task: Task
    labels_tag: str
    text_tag: str
    """What the labels are attached to. A sentence project's choices may be on the picture."""
    text_key: str
    """A key of the task's data, or a path into it: `tweet.text` is data["tweet"]["text"]."""
    image_key: str | None
    keys: frozenset[str]
    """Every `$key` in the config. Label Studio refuses a task that lacks one."""
    sentiments: Mapping[str, Label | None]
    """What the project's labels stand for. None is an aspect without a sentiment."""
    region_choices_tag: str | None = None
    """The Choices tag that gives each span its sentiment, where the span's label does not."""

    @property
    def shows_reason(self) -> bool:
        return REASON_KEY in self.keys

    @property
    def shows_context(self) -> bool:
        """Without our other key, `$context` is the team's own data, and must not be overwritten."""
        is_free = CONTEXT_KEY not in (self.text_key, self.image_key)
        return is_free and self.shows_reason and CONTEXT_KEY in self.keys

    def label_for(self, sentiment: Label | None) -> str | None:
        return next((label for label, meant in self.sentiments.items() if meant is sentiment), None)

    def task_data(self, post: Post, picture_url: str) -> dict[str, Any]:
        values = {self.text_key: "", POST_ID_KEY: post.id} | dict.fromkeys(sorted(self.keys), "")
        values |= {POST_ID_KEY: post.id, self.text_key: post.text}
        if self.image_key:
            values[self.image_key] = picture_url
        data: dict[str, Any] = {}
        for key, value in values.items():
            *parents, name = key.split(".")
            inner = data
            for parent in parents:
                inner[parent] = inner.get(parent) or {}
                inner = inner[parent]
            inner[name] = value
        return data

    def post_in(self, data: Mapping[str, Any]) -> Post:
        """The post that importing this task would give. Raises ValueError if it holds none."""
        is_line = _LINE_KEY in data and _value_at(data, self.text_key) is None
        return task_post(data, self.task, _LINE_KEY if is_line else self.text_key, self.image_key)

    def text_of(self, data: Mapping[str, Any]) -> str | None:
        """A task's text as we would store it, or None if it has none."""
        text = _value_at(data, self.text_key) or data.get(_LINE_KEY)
        if isinstance(text, str) and is_storable(text):
            return text
        with suppress(ValueError):  # a number, say, or a text with half an emoji
            return self.post_in(data).text
        return None

    def image_of(self, data: Mapping[str, Any]) -> str | None:
        image = _value_at(data, self.image_key) if self.image_key else None
        return image if isinstance(image, str) and image and is_storable(image) else None


def _value_at(data: Any, key: str) -> Any:
    for name in key.split("."):
        data = data.get(name) if isinstance(data, Mapping) else None
    return data


def read_layout(config: str, task: Task, label_names: Mapping[str, str]) -> Layout:
    """Find the Labels tag that has the labels of the task, and the Text that it points at.

    Those are the three sentiments and, for MASC, one more for a span that is still to be judged.
    For MATE, any label marks an aspect. A sentence project has a Choices tag instead. If several
    tags would do, the one on `$text` is taken, or else the first.

    `label_names` gives the sentiment of labels whose own names do not.
    """
    try:
        interface = LabelInterface(config)
    except Exception as error:  # the SDK raises whatever its XML parser does
        raise LabelerError(f"The labelling config cannot be read: {error}") from None
    keys = frozenset(_KEY_IN_CONFIG.findall(config))
    pictures = [tag for tag in interface.objects if tag.tag == "Image" and _shows_a_key(tag)]
    needed: set[Label | None] = {*task.labels, *[None] * bool(task.bare_span_label)}
    layouts = []
    seen: dict[str, Label | None] = {}
    for control, target, text in _controls_on_texts(interface, task):
        meanings = _meanings(control, label_names)
        seen |= meanings
        choices_tag = None
        for choices in _region_choices(interface, target) if task.judges_sentiment else ():
            chosen = _meanings(choices, label_names)
            seen |= chosen
            if not needed <= {*meanings.values()} and {*task.labels} <= {*chosen.values()}:
                choices_tag = choices.name
                meanings = dict.fromkeys(meanings) | {x: y for x, y in chosen.items() if y}
        if None not in needed and choices_tag is None:
            meanings = {label: meant for label, meant in meanings.items() if meant}
        if needed <= {*meanings.values()}:
            picture = target if target in pictures else next(iter(pictures), None)
            names = control.name, target.name, text.value_name, picture and picture.value_name
            layouts.append(Layout(task, *names, keys, meanings, choices_tag))
    if layouts:
        return min(layouts, key=lambda layout: layout.text_key != "text")
    if not seen:
        raise LabelerError(
            f"The Label Studio project has no {task.control_tag} tag on a Text tag that shows one "
            f"key, such as $text or $tweet.text. A {task} project needs that. Add one, or run "
            "`labeler connect` without --id to make a new project."
        )
    if None in needed:
        lacking = "POS, NEU, NEG and another" if task.judges_sentiment else "one"
        raise LabelerError(
            f"The Label Studio project has the labels {', '.join(seen)}. A {task} project needs "
            f"{lacking} that is no sentiment, such as Aspect. Add it to the labelling config."
        )
    raise LabelerError(
        f"Cannot tell which of the labels {', '.join(seen)} are positive, neutral and negative. "
        "Name them: `labeler connect … --labels 'Good=POS,Meh=NEU,Bad=NEG'`."
    )


def _controls_on_texts(interface: Any, task: Task) -> Iterator[tuple[Any, Any, Any]]:
    """Each tag that may hold the task's labels, what it is attached to, and the post's Text tag."""
    objects = {tag.name: tag for tag in interface.objects if _shows_a_key(tag)}
    texts = [x for x in objects.values() if x.tag == "Text" and not _is_set(x, "valueType", "url")]
    pointed_at = {name for control in interface.controls for name in _targets(control)}
    for control in interface.controls:
        if control.tag != task.control_tag or _is_set(control, "perRegion", "true"):
            continue
        for target in filter(None, map(objects.get, _targets(control))):
            if target in texts:
                yield control, target, target
            elif task.labels_whole_post and target.tag == "Image":
                # The choice is on the picture. The post is the text that other tags point at.
                for text in sorted(texts, key=lambda each: each.name not in pointed_at):
                    yield control, target, text


def _region_choices(interface: Any, target: Any) -> list[Any]:
    per_region = (x for x in interface.controls if _is_set(x, "perRegion", "true"))
    return [x for x in per_region if x.tag == "Choices" and target.name in _targets(x)]


def _targets(control: Any) -> list[str]:
    return [name.strip() for name in control.to_name]


def _is_set(tag: Any, attribute: str, value: str) -> bool:
    return bool(tag.attr.get(attribute, "").lower() == value)


def _shows_a_key(tag: Any) -> bool:
    """Not fixed words, a mixture such as `By $author`, or an item of a list such as `$posts[0]`."""
    return bool(regex.fullmatch(r"\$[^,\s$\[]+", tag.value or ""))


def _meanings(control: Any, label_names: Mapping[str, str]) -> dict[str, Label | None]:
    """A label named Aspect or Target comes first, as the first is the one that we suggest."""
    tags = sorted((control.labels_attrs or {}).items(), key=lambda x: not _ASPECT.search(x[0]))
    return {x: _sentiment_of([x, tag.attr.get("value", "")], label_names) for x, tag in tags}


def _sentiment_of(names: list[str], label_names: Mapping[str, str]) -> Label | None:
    """`names` are a label's alias, which results carry, and the value that annotators see."""
    given = [label_names[name] for name in names if name in label_names]
    return next(filter(None, map(SCHEME.label_named, given + names)), None)
