"""Which of a file's columns hold which field: as the user said, or by their usual names."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache

from labeler.core.errors import LabelerError
from labeler.core.tasks import Task
from labeler.formats.rows import RowError

# A field's own name always wins. Of its other names, exactly one must be there.
_USUAL = {
    "text": "tweet tweet_text full_text post post_text sentence content body message review "
    "review_text comment comment_text undefined",
    "id": "post_id tweet_id status_id sentence_id review_id comment_id id_str",
    "image": "img picture photo image_path image_url image_file image_name image_id img_path "
    "img_url picture_url photo_url media_url file_name filename",
    "caption": "image_caption alt_text",
    "split": "",
    "aspects": "",
    "sentiment": "label polarity aspect_sentiment sentiment_label",
    "aspect": "aspect_term term target opinion_target",
    "start": "from begin start_offset aspect_start",
    "end": "to end_offset aspect_end",
}
USUAL = {name: frozenset(others.split()) for name, others in _USUAL.items()}
ASPECT_FIELDS = ("aspect", "start", "end", "sentiment")


def plain_name(name: str) -> str:
    """`Tweet ID`, `tweet-id` and `tweetId` are all `tweet_id`."""
    return "_".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name))).casefold()


class Columns:
    """`chosen` maps fields to column names. An empty name means that no column holds the field."""

    def __init__(self, task: Task, chosen: Mapping[str, str]) -> None:
        if unknown := chosen.keys() - USUAL.keys():
            raise LabelerError(f"There is no field {min(unknown)!r}. Use {', '.join(USUAL)}.")
        self._task = task
        self.chosen = {field: name.strip() for field, name in chosen.items()}
        self.doubts: set[str] = set()
        self.fields_of = lru_cache(256)(self._fields_of)

    def could_be_text(self, name: str) -> bool:
        if "text" in self.chosen:
            return name.strip().casefold() == self.chosen["text"].casefold()
        return plain_name(name) in USUAL["text"] | {"text", "caption"}

    def _fields_of(self, names: tuple[str, ...]) -> dict[str, str]:
        """Column name to field, for the columns that hold one."""
        found: dict[str, str] = {}
        for field in sorted(USUAL, key=lambda field: field not in self.chosen):
            free = [name for name in names if name not in found.values()]
            if name := self._column(field, free):
                found[field] = name
        if "text" not in found and plain_name(found.get("caption", "")) == "caption":
            found["text"] = found.pop("caption")  # as photo sites call a post's text
        if "text" not in found:
            raise RowError(self.no_text(names))
        return {name: field for field, name in found.items() if self._is_read(field, found)}

    def _column(self, field: str, names: list[str]) -> str | None:
        if field in self.chosen:
            wanted = self.chosen[field].casefold()
            return next((x for x in names if wanted and x.strip().casefold() == wanted), None)
        own = [name for name in names if plain_name(name) == field]
        exact = [name for name in own if name.strip().casefold() == field]
        found = exact or own or [name for name in names if plain_name(name) in USUAL[field]]
        if len(found) < 2:
            return next(iter(found), None)
        doubt = f"the columns {' and '.join(found)} could each be the {field}"
        if field == "text" or exact:
            raise RowError(f"{doubt}. Rename one, or name the right one{_option(field)}.")
        if field not in ASPECT_FIELDS[1:3]:
            self.doubts.add(f"{doubt}, so none is. Name the right one{_option(field)}.")
        return None

    def _is_read(self, field: str, found: Mapping[str, str]) -> bool:
        if field not in ASPECT_FIELDS:
            return True
        if self._task.labels_whole_post:
            return field == "sentiment" and not self._is_by_aspect(found)
        return self._is_by_aspect(found)

    def _is_by_aspect(self, found: Mapping[str, str]) -> bool:
        """Whether each row is one aspect of a post."""
        if "aspects" in found or "aspect" not in found:
            return False
        return "sentiment" in found or self._task.bare_span_label is not None

    def no_text(self, names: Iterable[str]) -> str:
        listed = ", ".join(name.strip()[:40] for name in names if name.strip())[:300]
        return (
            f"no column is named {self.chosen.get('text') or 'text'}, among: {listed}. "
            "Name the posts' column with --text-column."
        )


def _option(field: str) -> str:
    name = "label" if field == "sentiment" else field
    return "" if field in ("split", "aspects", "start", "end") else f" with --{name}-column"
