"""From a record's fields to a post, whether they came from a file or from Label Studio."""

import json
import re
from collections import Counter
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from labeler.core.claims import Dropped, is_missing
from labeler.core.columns import Columns, Plan
from labeler.core.posts import MAX_TEXT_LENGTH, Post, Role, is_storable
from labeler.core.studio_results import CONTEXT_KEY, OUR_KEYS, REASON_KEY
from labeler.core.tasks import Task

_LONGEST = {"text": MAX_TEXT_LENGTH, "id": 500, "image": 4000, "caption": 4000, "split": 100}
_EXACT_FLOATS = 2**53
_ROUNDED = re.compile(r"\d([.,]\d+)?[eE]\+\d+")
_HALF_A_PAIR = re.compile("[\ud800-\udfff]")
_SPREADSHEET_ERRORS = frozenset({"#NAME?", "#VALUE!", "#REF!", "#DIV/0!", "#NUM!", "#ERROR!"})
_DEEPEST = 50
_ROLES = {role.value: role for role in Role}
_ROLES |= {"training": Role.TRAIN, "testing": Role.TEST}
_ROLES |= dict.fromkeys(("val", "valid", "validation", "development"), Role.DEV)
# With valueType="url", Label Studio shows the file at this address, and exports only the address.
_TEXT_FILE = re.compile(
    r"(/data/(upload|local-files)/|/tasks/\d+/|(s3|gs|azure-blob)://).*|https?://\S+\.txt(\?\S*)?"
)


class NoTextError(ValueError):
    """A record has no text, as a review that is only stars has none."""


class RecordError(ValueError):
    """A record cannot be a post, for a cause that has a remedy of its own."""

    def __init__(self, cause: str, remedy: str) -> None:
        super().__init__(cause)
        self.remedy = remedy


def role_named(name: str) -> Role | None:
    return _ROLES.get(name.casefold())


def post_of(cells: Mapping[str, Any], plan: Plan, dropped: Counter[Dropped]) -> Post:
    """The post without its label. Raises ValueError for a bad record."""
    read = plan.read
    text = _string(cells[read["text"]], "text", dropped) if "text" in read else ""
    if not text or text.isspace():
        raise NoTextError("it has no text")
    if text in _SPREADSHEET_ERRORS:
        raise NoTextError(f"it has no text but {text}, since a spreadsheet took it for a formula")
    post_id, image, caption, split = (
        _string(cells[read[name]], name, dropped).strip() if name in read else ""
        for name in ("id", "image", "caption", "split")
    )
    if "+" in post_id and _ROUNDED.fullmatch(post_id):
        raise RecordError(
            f"the id {post_id} was rounded by a spreadsheet",
            "Save ids as text, or do without them with --id-column ''.",
        )
    role = role_named(split) if split else None
    if split and role is None and not is_missing(split):
        raise ValueError(f"the split {split!r} is not train, dev or test")
    extra = _carried({new: cells[name] for name, new in plan.carried.items()})
    picture = None if not image or is_missing(image) else image
    return Post(post_id, text, picture, None, caption or None, role, extra=extra)


def _string(given: Any, field: str, dropped: Counter[Dropped]) -> str:
    value = given if isinstance(given, str) else _spelt(given, field, dropped)
    if len(value) > _LONGEST[field] and not (field == "image" and "data:" in value[:20].lower()):
        raise ValueError(f"the {field} may have at most {_LONGEST[field]} characters")
    if is_storable(value):
        return value
    if "\0" in value:
        remedy = "Remove it or, if the file is UTF-16, give --encoding utf-16-le."
        raise RecordError(f"the {field} holds a NUL character", remedy)
    value, halves = _HALF_A_PAIR.subn("\ufffd", value)
    dropped[Dropped.BROKEN_CHARACTERS] += halves
    return value


def _spelt(value: Any, field: str, dropped: Counter[Dropped]) -> str:
    """What JSON or Parquet gave as another type. pandas writes NaN for a gap, and 7.0 for 7."""
    if field == "image" and isinstance(value, list) and all(isinstance(x, str) for x in value):
        dropped[Dropped.OTHER_PICTURES] += len(value[1:])
        return value[0] if value else ""
    if value is None or value != value:
        return ""
    if isinstance(value, float) and value.is_integer():
        return str(int(value)) if abs(value) < _EXACT_FLOATS else f"{value:E}"
    if isinstance(value, bool | list | dict | bytes):
        raise ValueError(f"the {field} must be text, and is {str(value)[:40]}")
    return str(value)


def _carried(cells: Mapping[str, Any]) -> dict[str, Any] | None:
    """A row's other columns, as JSON can hold them. Empty cells are left out."""
    kept = {name: value for name, value in cells.items() if value is not None and value != ""}
    for name, value in kept.items():
        is_plain = is_storable(value) if type(value) is str else type(value) in (int, bool)
        if not (is_plain and (name.isascii() or is_storable(name))):
            return {name: x for name, x in json_safe(kept).items() if x is not None} or None
    return kept or None


def json_safe(value: Any) -> Any:
    """With dates as text, NaN as None, and U+FFFD for half an emoji."""
    _check_depth(value)
    text = _HALF_A_PAIR.sub("\ufffd", json.dumps(value, default=str, ensure_ascii=False))
    return json.loads(text, parse_constant=lambda _: None)


def _check_depth(value: Any) -> None:
    level = [value]
    for _ in range(_DEEPEST + 1):
        nested = (
            x.values() if isinstance(x, dict) else x for x in level if isinstance(x, dict | list)
        )
        if not (level := [each for inner in nested for each in inner]):
            return
    raise ValueError(f"it is nested more than {_DEEPEST} deep")


def task_cells(data: Mapping[str, Any], chosen: Mapping[str, str]) -> dict[str, Any]:
    """A Label Studio task's data, without what labeler wrote there.

    A chosen column such as `tweet.text` is looked up as Label Studio does, in data["tweet"].
    """
    cells = dict(data)
    if REASON_KEY in data:
        # labeler's own export gives no reason, and its `context` is a column that was carried.
        kept = () if data[REASON_KEY] else (CONTEXT_KEY,)
        cells = {name: x for name, x in data.items() if name in kept or name not in OUR_KEYS}
    for name in chosen.values():
        if "." in name and name not in cells:
            value: Any = data
            for key in name.split("."):
                value = value.get(key) if isinstance(value, dict) else None
            cells[name] = value
    return cells


def check_is_no_address(text: str) -> None:
    """For a Label Studio task."""
    if _TEXT_FILE.fullmatch(text):
        raise RecordError(
            f"its text is only the path of a file, {text[:100]}",
            "Put that file's words in the task's data, in place of the path.",
        )


def task_post(data: Mapping[str, Any], task: Task, text_key: str, image_key: str | None) -> Post:
    """The post that importing this Label Studio task gives. Raises ValueError if there is none."""
    columns = _task_columns(task, text_key, image_key)
    cells = task_cells(data, columns.chosen)
    post = post_of(cells, columns.plan(tuple(cells), False), Counter())
    check_is_no_address(post.text)
    return post


@lru_cache(8)
def _task_columns(task: Task, text_key: str, image_key: str | None) -> Columns:
    return Columns(task, {"text": text_key} | ({"image": image_key} if image_key else {}))
