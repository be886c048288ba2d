"""Where a Label Studio project keeps the text, the picture and the sentiment labels."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import regex
from label_studio_sdk.label_interface.interface import LabelInterface

from labeler.core.errors import LabelerError
from labeler.core.posts import MAX_TEXT_LENGTH, Post, digest, is_storable
from labeler.core.scheme import SCHEME, Sentiment
from labeler.core.studio_results import CONTEXT_KEY, POST_ID_KEY, REASON_KEY
from labeler.core.tasks import Task


@dataclass(frozen=True, slots=True)
class Layout:
    task: Task
    labels_tag: str
    text_tag: str
    """What the labels are attached to. A sentence project's choices may be on the picture."""
    text_key: str
    image_key: str | None
    keys: frozenset[str]
    """Every `$key` in the config. Label Studio refuses a task that lacks one."""
    sentiments: Mapping[str, Sentiment | None]
    """What the project's labels stand for. None is an aspect without a sentiment."""
    region_choices_tag: str | None = None

    @property
    def shows_reason(self) -> bool:
        return REASON_KEY in self.keys

    @property
    def shows_context(self) -> bool:
        """Without our other key, `$context` is the team's own data, and must not be overwritten."""
        is_free = CONTEXT_KEY not in (self.text_key, self.image_key)
        return is_free and self.shows_reason and CONTEXT_KEY in self.keys

    def label_for(self, sentiment: Sentiment | None) -> str | None:
        return next((label for label, meant in self.sentiments.items() if meant is sentiment), None)

    def notes(self, reason: str, context: str) -> dict[str, str]:
        """The task data that tells annotators these, as far as the config shows them."""
        notes = {REASON_KEY: reason} if self.shows_reason else {}
        return notes | ({CONTEXT_KEY: context} if self.shows_context else {})

    def task_data(self, post: Post, picture_url: str, notes: Mapping[str, str]) -> dict[str, str]:
        data = dict.fromkeys(sorted(self.keys), "") | dict(notes)
        if self.image_key:
            data[self.image_key] = picture_url
        return {self.text_key: "", POST_ID_KEY: post.id} | data | {self.text_key: post.text}

    def text_of(self, data: Mapping[str, Any]) -> str | None:
        """A task's text, or None if it has none that we can use."""
        # Label Studio files the lines of an imported .txt file under this name.
        text = data.get(self.text_key, data.get("$undefined$"))
        usable = isinstance(text, str) and text.strip() and len(text) <= MAX_TEXT_LENGTH
        return text if usable and is_storable(text) else None

    def image_of(self, data: Mapping[str, Any]) -> str | None:
        image = data.get(self.image_key) if self.image_key else None
        return image if isinstance(image, str) and image and is_storable(image) else None


def context_digest(shown: object) -> str | None:
    """Enough to tell whether a task shows a context, whatever its data holds."""
    return digest(ascii(shown)) if shown else None


def read_layout(config: str, task: Task, label_names: Mapping[str, str]) -> Layout:
    """Find the first Labels tag on a Text that has the labels of the task.

    Those are the three sentiments and, for MASC, one more for a span that is still to be judged.
    For MATE, any label marks an aspect. A sentence project has a Choices tag instead.

    `label_names` gives the sentiment of labels whose own names do not.
    """
    try:
        interface = LabelInterface(config)
    except Exception as error:  # the SDK raises whatever its XML parser does
        raise LabelerError(f"The labelling config cannot be read: {error}") from None
    objects = list(interface.objects)
    image_keys = (tag.value_name for tag in objects if tag.tag == "Image" and tag.value_is_variable)
    seen: list[str] = []
    kind = task.control_tag
    needed: set[Sentiment | None] = {*task.labels, *[None] * bool(task.bare_span_label)}
    for control in interface.controls:
        text = target = next((tag for tag in objects if tag.name in control.to_name), None)
        if task.labels_whole_post and target is not None and target.tag == "Image":
            text = next((x for x in objects if x.tag == "Text" and x.value_is_variable), None)
        if control.tag != kind or target is None or text is None or text.tag != "Text":
            continue
        if control.attr.get("perRegion", "").lower() == "true":
            continue
        if not text.value_is_variable or text.attr.get("valueType", "").lower() == "url":
            continue
        seen += control.labels or []
        meanings = {
            label: _sentiment_of([label, tag.attr.get("value", "")], label_names)
            for label, tag in (control.labels_attrs or {}).items()
        }
        if None not in needed:
            meanings = {label: meant for label, meant in meanings.items() if meant}
        if needed <= set(meanings.values()):
            keys = frozenset(regex.findall(r"""\bvalue\w*\s*=\s*["'][^"'$]*\$(\w+)""", config))
            image_key = next(image_keys, None)
            names = control.name, target.name, text.value_name
            return Layout(task, *names, image_key, keys, meanings)
    if not seen:
        raise LabelerError(
            f"The Label Studio project has no {kind} tag on a Text tag, which a {task} project "
            "needs. Add one, or run `labeler connect` without --id to make a new project."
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


def _sentiment_of(names: list[str], label_names: Mapping[str, str]) -> Sentiment | None:
    """`names` are a label's alias, which results carry, and the value that annotators see."""
    given = [label_names[name] for name in names if name in label_names]
    return next(filter(None, map(SCHEME.label_named, given + names)), None)
