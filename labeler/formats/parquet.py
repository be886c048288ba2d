"""Parquet, with the pictures and class labels of Hugging Face `datasets`."""

import json
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from labeler.core.posts import Post, Role
from labeler.formats.output import Output, as_cell, post_record
from labeler.formats.rows import Row, RowError
from labeler.pictures.decode import open_picture

SPLIT_FILES = {
    Role.TRAIN: "data/train.parquet",
    Role.DEV: "data/validation.parquet",
    Role.TEST: "data/test.parquet",
}
_ROWS_AT_ONCE = 100  # they hold their pictures
_EXACT_FLOATS = 2**53
_PICTURE = pa.struct({"bytes": pa.binary(), "path": pa.string()})
_ASPECT = pa.struct(
    {"start": pa.int32(), "end": pa.int32(), "text": pa.string(), "sentiment": pa.string()}
)
_FEATURES = {"info": {"features": {"image": {"_type": "Image"}}}}


def read(path: Path, _: object) -> Iterator[Row]:
    try:
        with path.open("rb") as source:
            file = pq.ParquetFile(source)
            classes = _class_names(file.schema_arrow)
            batches = file.iter_batches(_ROWS_AT_ONCE)
            for number, cells in enumerate((x for y in batches for x in y.to_pylist()), 1):
                yield _row(f"row {number}", cells, classes)
    except (pa.ArrowException, ValueError) as error:
        raise RowError(f"row 1: it is damaged, or not Parquet ({error}).") from None


def _class_names(schema: pa.Schema) -> dict[str, dict[int, str]]:
    described = json.loads((schema.metadata or {}).get(b"huggingface", "{}"))
    return {
        name: dict(enumerate(feature["names"]))
        for name, feature in described.get("info", {}).get("features", {}).items()
        if isinstance(feature, dict) and feature.get("_type") == "ClassLabel"
    }


def _row(place: str, cells: dict[str, Any], classes: dict[str, dict[int, str]]) -> Row:
    picture = None
    for name, value in cells.items():
        if name in classes:
            cells[name] = classes[name].get(value)
        elif isinstance(value, float) and value != value:
            cells[name] = None
        elif isinstance(value, float) and value.is_integer() and abs(value) < _EXACT_FLOATS:
            cells[name] = int(value)  # pandas makes floats of whole numbers that have gaps
        elif isinstance(value, dict) and value.keys() == {"bytes", "path"}:
            cells[name], picture = value["path"], picture or value["bytes"]
    if "image" in cells and "image_name" in cells:
        cells["image"] = cells.pop("image_name") or cells["image"]
    return Row(place, cells, picture=picture)


def write_splits(posts: Iterable[Post], output: Output, folder: Path) -> None:
    """A file per role that has posts. Other columns are text, since their types may vary."""
    types = dict.fromkeys([*output.columns, "image_name"], pa.string()) | {"image": _PICTURE}
    if not output.task.labels_whole_post:
        types["aspects"] = pa.list_(_ASPECT)
    schema = pa.schema(types, {"huggingface": json.dumps(_FEATURES)})
    (folder / "data").mkdir(parents=True)
    waiting: dict[Role, list[dict[str, Any]]] = {role: [] for role in Role}
    with ExitStack() as stack:
        writers = {}

        def flush(role: Role) -> None:
            if role not in writers:
                writer = pq.ParquetWriter(folder / SPLIT_FILES[role], schema)
                writers[role] = stack.enter_context(writer)
            writers[role].write_table(pa.Table.from_pylist(waiting[role], schema))
            waiting[role].clear()

        for post in posts:
            role = post.role or Role.TRAIN
            record = post_record(post, output.task)
            record |= {name: as_cell(record.get(name)) or None for name in output.other_columns}
            waiting[role].append(
                record | {"image": _picture(post, output), "image_name": post.image}
            )
            if len(waiting[role]) == _ROWS_AT_ONCE:
                flush(role)
        for role in (role for role in Role if waiting[role]):
            flush(role)


def _picture(post: Post, output: Output) -> dict[str, Any] | None:
    """`datasets` would fail on a file that is no picture."""
    if post.picture_path and open_picture(post.picture_path, 64):
        path = Path(post.picture_path)
        return {"bytes": path.read_bytes(), "path": path.name}
    if post.image:
        output.lose(post, "its picture is missing or unreadable")
    return None
