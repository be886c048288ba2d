"""Which of a file's columns hold which field: as the user said, or by their usual names."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from labeler.core.errors import LabelerError
from labeler.core.tasks import Task

FIELDS = ("id", "text", "image", "caption", "split")
"""A post's own, in the order of an export."""

# A column that has the field's own name is used. Otherwise labeler looks for the names here, and
# asks if it finds two.
_USUAL = {
    "text": "tweet tweet_text full_text post post_text sentence content body message review "
    "review_text comment comment_text undefined",
    "id": "post_id tweet_id status_id sentence_id review_id comment_id id_str",
    "image": "img picture photo image_path image_url image_file image_name image_id img_path "
    "img_url picture_url photo_url media_url file_name",
    "caption": "image_caption alt_text",
    "split": "",
    "aspects": "aspect_terms",
    "sentiment": "label polarity aspect_sentiment sentiment_label",
    "aspect": "aspect_term term target opinion_target",
    "start": "from begin start_offset aspect_start",
    "end": "to end_offset aspect_end",
    "ordinal": "",
    "category": "aspect_category",
    "annotator": "annotator_id annotator_name annotated_by rater rater_id coder worker_id",
}
USUAL = {name: frozenset(others.split()) for name, others in _USUAL.items()}
# Used only if a file has none of the names above. Photo sites call a post's text its caption.
_LAST_RESORT = {"text": ("raw_text", "review_body", "caption"), "aspect": ("span",)}
_BY_LETTERS = {
    name.replace("_", ""): name
    for names in (*USUAL.values(), *_LAST_RESORT.values())
    for name in names
}
_OF_ONE_ASPECT = ("aspect", "start", "end", "ordinal", "category")
_OF_A_LABEL = ("aspects", "sentiment", "annotator", *_OF_ONE_ASPECT)
_OPTIONS = {name: f"--{name}-column" for name in USUAL} | {"sentiment": "--label-column"}
_WITHOUT_OPTION = ("split", "aspects", "start", "end", "ordinal")


class ColumnError(ValueError):
    """The columns are unclear, so the user has to name one."""


class Plan(NamedTuple):
    """What becomes of each column of a row."""

    read: dict[str, str]
    """Field to column. It lacks `text` if no column holds that."""
    carried: dict[str, str]
    """Column to its name in an export."""


@lru_cache(4096)
def plain_name(name: str) -> str:
    """`Tweet ID`, `tweet-id`, `tweetId` and `TWEETID` are all `tweet_id`."""
    letters = re.sub(r"[\W_]+", "", name).casefold()
    return _BY_LETTERS.get(letters, letters)


def is_field_name(name: str) -> bool:
    plain = plain_name(name)
    return any(plain == field or plain in others for field, others in USUAL.items())


def is_our_export(names: Sequence[str]) -> bool:
    """Whether the columns start as labeler writes them. JSON Lines leaves out an empty caption."""
    if len(names) < len(FIELDS) or names[2].strip().lower() != "image":
        return False
    first = [x for name in names[: len(FIELDS) + 1] if (x := name.strip().lower()) != "caption"]
    return first[:4] == ["id", "text", "image", "split"] and first[4:5] in (
        ["aspects"],
        ["sentiment"],
    )


def is_our_table(names: Sequence[str]) -> bool:
    """Whether labeler wrote it, with a row per post or a row per aspect."""
    per_aspect = [*FIELDS, *_OF_ONE_ASPECT[:3], "category", "sentiment", "labelled_by"]
    return is_our_export(names) or [*names[: len(per_aspect)]] == per_aspect


class Columns:
    """`chosen` maps fields to column names. An empty name means that no column holds the field."""

    def __init__(self, task: Task, chosen: Mapping[str, str]) -> None:
        if unknown := chosen.keys() - USUAL.keys():
            raise LabelerError(f"There is no field {min(unknown)!r}. Use {', '.join(USUAL)}.")
        self.task = task
        self._reserved = {*FIELDS, "delta", "aspects", task.label_field}
        self.chosen = {field: name.strip() for field, name in chosen.items()}
        self.doubts: set[str] = set()
        self.plan = lru_cache(256)(self._plan)

    def could_be_text(self, name: str) -> bool:
        if "text" in self.chosen:
            return name.strip().casefold() == self.chosen["text"].casefold()
        return plain_name(name) in ("text", *USUAL["text"], *_LAST_RESORT["text"])

    def _plan(self, names: tuple[str, ...], has_labels: bool) -> Plan:
        """Without `has_labels`, a column such as `sentiment` is carried like any other."""
        wanted = [x for x in USUAL if has_labels or x not in _OF_A_LABEL]
        if is_our_export(names):  # its other columns were carried, so they are carried again
            ours = (*FIELDS, "aspects", "sentiment", *self.chosen)
            wanted = [x for x in wanted if x in ours]
        found: dict[str, str] = {}
        for field in sorted(wanted, key=lambda field: field not in self.chosen):
            free = [name for name in names if name not in found.values()]
            if name := self._column(field, free):
                found[field] = name
        read = {field: name for field, name in found.items() if self._is_read(field, found)}
        # Where a category cannot be part of a label, its column is carried as well.
        taken = {x for field, x in read.items() if field != "category" or self.task.categories}
        return Plan(read, {name: self._free_name(name) for name in names if name not in taken})

    def _column(self, field: str, names: list[str]) -> str | None:
        if field in self.chosen:
            wanted = self.chosen[field].casefold()
            return next((x for x in names if wanted and x.strip().casefold() == wanted), None)
        own = [name for name in names if plain_name(name) == field]
        exact = [name for name in own if name.strip().casefold() == field]
        found = exact or own or [name for name in names if plain_name(name) in USUAL[field]]
        for other in _LAST_RESORT.get(field, ()):
            found = found or [name for name in names if plain_name(name) == other]
        if len(found) < 2:
            return next(iter(found), None)
        doubt = f"the columns {' and '.join(found)} could each be the {field}"
        option = "" if field in _WITHOUT_OPTION else f" with {_OPTIONS[field]}"
        if field == "text" or (exact and field not in ("category", "annotator")):
            raise ColumnError(f"{doubt}. Rename one, or name the right one{option}")
        if option or field == "aspects":
            self.doubts.add(f"{doubt}, so none is. Name the right one{option}.")
        return None

    def _is_read(self, field: str, found: Mapping[str, str]) -> bool:
        is_by_aspect = self._is_by_aspect(found)
        has_sentiment = is_by_aspect or (self.task.labels_whole_post and "sentiment" in found)
        if field == "annotator":
            return has_sentiment or "aspects" in found
        if field == "sentiment":
            return has_sentiment
        return is_by_aspect or field not in _OF_ONE_ASPECT

    def _is_by_aspect(self, found: Mapping[str, str]) -> bool:
        """Whether each row is one aspect of a post."""
        is_by_category = "category" in found and self.task.categories and not self.task.has_spans
        if "aspects" in found or not ("aspect" in found or is_by_category):
            return False
        return "sentiment" in found or self.task.bare_span_label is not None

    def _free_name(self, name: str) -> str:
        """An export has our fields' names, so another column must not."""
        name = name.strip()
        return f"original_{name}" if name.casefold() in self._reserved else name

    def no_text(self, names: Iterable[str]) -> str:
        listed = ", ".join(name.strip()[:40] for name in names if name.strip())[:300]
        return (
            f"no column is named {self.chosen.get('text') or 'text'}, among: {listed}. "
            "Name the posts' column with --text-column."
        )
