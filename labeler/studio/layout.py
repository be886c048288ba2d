"""Where a Label Studio project keeps the text, the picture, the labels and the categories."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import regex
from label_studio_sdk.label_interface.interface import LabelInterface

from labeler.core.errors import LabelerError
from labeler.core.posts import Post, is_storable
from labeler.core.records import task_post
from labeler.core.studio_form import IMPLICIT_TAG, Form, Option, stored_label
from labeler.core.studio_results import CONTEXT_KEY, POST_ID_KEY, REASON_KEY
from labeler.core.tasks import Task
from labeler.studio.options import Meaning, Tags, is_set, options_by_tag, tags_with, targets

_KEY_IN_CONFIG = regex.compile(r"""\bvalue\w*\s*=\s*["'][^"'$]*\$(\w+(?:\.\w+)*)""")
_LINE_KEY = "$undefined$"  # under which Label Studio keeps each line of an imported .txt file


@dataclass(frozen=True)
class Layout:
    form: Form
    """It is on the text, though a sentence project's choices may be on the picture."""
    tags: Tags
    labels_tag: str
    text_key: str
    """A key of the task's data, or a path into it: `tweet.text` is data["tweet"]["text"]."""
    image_key: str | None
    keys: frozenset[str]
    """Every `$key` in the config. Label Studio refuses a task that lacks one."""

    @property
    def task(self) -> Task:
        return self.form.task

    @cached_property
    def meanings(self) -> dict[Option, Meaning]:
        """Of every option in the tags that we read. Several may mean the same, and some nothing."""
        read = self.tags if self.form.categories else self.tags._replace(categorising=[])
        return {each.option: each for tag in read for each in tag}

    @property
    def lacking_labels(self) -> list[str]:
        """The task's labels, and its name for a span without one, that have no option."""
        task, form = self.task, self.form
        by_category = task.categories and not task.has_spans and form.implicit
        has = {label for _, label in form.implicit} if by_category else form.labels.keys()
        can_mark = None in has or (form.categories and not task.spans_are_given)
        bare = [] if can_mark or not task.bare_span_label else [task.bare_span_label]
        return [x for x in task.labels if x not in has] + bare

    @property
    def lacking_categories(self) -> list[str]:
        form = self.form
        has = form.categories.keys() if self.task.has_spans else {x for x, _ in form.implicit}
        return [x for x in self.task.categories if x not in has]

    @property
    def shows_reason(self) -> bool:
        return REASON_KEY in self.keys

    @property
    def shows_context(self) -> bool:
        """Without our other key, `$context` is the team's own data, and must not be overwritten."""
        is_free = CONTEXT_KEY not in (self.text_key, self.image_key)
        return is_free and self.shows_reason and CONTEXT_KEY in self.keys

    def our_name(self, option: Option) -> str | tuple[str, ...]:
        """For a label or category, as our own config would store it. Others keep their names."""
        meant = self.meanings.get(option)
        if meant is None or option.tag == IMPLICIT_TAG:
            return option.value
        if meant.label:
            return stored_label(self.task, meant.label)
        return meant.category or option.value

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
    """Find the Labels tag that has most of the task's labels, and the Text that it points at.

    For MASC there is one more label, for a span that is still to be judged. For MATE, any label
    marks an aspect. A sentence project has a Choices tag instead. If several tags would do, the
    one on `$text` is taken, or else the first.

    `label_names` gives our name for labels whose own names do not.
    """
    try:
        interface, options = LabelInterface(config), options_by_tag(config, task, label_names)
    except Exception as error:  # the SDK raises whatever its XML parser does
        raise LabelerError(f"The labelling config cannot be read: {error}") from None
    keys = frozenset(_KEY_IN_CONFIG.findall(config))
    pictures = [tag for tag in interface.objects if tag.tag == "Image" and _shows_a_key(tag)]
    layouts = []
    for control, target, text in _controls_on_texts(interface, task):
        beside = [x for x in interface.controls if target.name in targets(x) and x is not control]
        tags = tags_with(task, control, beside, options)
        picture = target if target in pictures else next(iter(pictures), None)
        names = control.name, text.value_name, picture and picture.value_name
        layouts.append(Layout(tags.form(task, target.name), tags, *names, keys))
    if not layouts:
        raise LabelerError(
            f"The Label Studio project has no {task.control_tag} tag on a Text tag that shows one "
            f"key, such as $text or $tweet.text. A {task} project needs that. Add one, or run "
            "`labeler connect` without --id to make a new project."
        )
    return min(
        layouts,
        key=lambda x: (len(x.lacking_labels), x.text_key != "text", not x.tags.their_labels(task)),
    )


def _controls_on_texts(interface: Any, task: Task) -> Iterator[tuple[Any, Any, Any]]:
    """Each tag that may hold the task's labels, what it is attached to, and the post's Text tag."""
    objects = {tag.name: tag for tag in interface.objects if _shows_a_key(tag)}
    texts = [x for x in objects.values() if x.tag == "Text" and not is_set(x, "valueType", "url")]
    pointed_at = {name for control in interface.controls for name in targets(control)}
    kinds = {task.control_tag, *["Taxonomy"] * (task.has_implicit and not task.has_spans)}
    for control in interface.controls:
        if control.tag not in kinds or is_set(control, "perRegion", "true"):
            continue
        for target in filter(None, map(objects.get, targets(control))):
            if target in texts:
                yield control, target, target
            elif not task.has_spans and target.tag == "Image":
                # The choice is on the picture. The post is the text that other tags point at.
                for text in sorted(texts, key=lambda each: each.name not in pointed_at):
                    yield control, target, text


def _shows_a_key(tag: Any) -> bool:
    """Not fixed words, a mixture such as `By $author`, or an item of a list such as `$posts[0]`."""
    return bool(regex.fullmatch(r"\$[^,\s$\[]+", tag.value or ""))
