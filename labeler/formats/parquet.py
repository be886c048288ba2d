"""Parquet, with the pictures and class labels of Hugging Face `datasets`."""

import json
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from labeler.core.columns import USUAL, plain_name
from labeler.core.posts import Post, Role
from labeler.formats.output import Output, as_cell, post_record
from labeler.formats.rows import Row, RowError
from labeler.formats.source import Source
from labeler.pictures.decode import open_picture

SPLIT_FILES = {
    Role.TRAIN: "data/train.parquet",
    Role.DEV: "data/validation.parquet",
    Role.TEST: "data/test.parquet",
}
_ROWS_AT_ONCE = 100  # they hold their pictures
_PICTURE_NAME = "image_name"
_EXACT_FLOATS = 2**53
_PICTURE = pa.struct({"bytes": pa.binary(), "path": pa.string()})
_SPAN = {"start": pa.int32(), "end": pa.int32(), "text": pa.string()}
_FEATURES = {"info": {"features": {"image": {"_type": "Image"}}}}


def read(source: Source, _: object) -> Iterator[Row]:
    try:
        with source.file.open("rb") as binary:
            file = pq.ParquetFile(binary)
            classes = _class_names(file.schema_arrow)
            names = [x for x in file.schema_arrow.names if not x.startswith("__index_level_")]
            batches = map(_with_plain_times, file.iter_batches(_ROWS_AT_ONCE, columns=names))
            for number, cells in enumerate((x for y in batches for x in y.to_pylist()), 1):
                yield _row(f"row {number}", cells, classes)
    except (pa.ArrowException, ValueError) as error:
        raise RowError(f"row 1: it is damaged, or not Parquet ({error}).") from None


def _with_plain_times(batch: pa.RecordBatch) -> pa.RecordBatch:
    """pandas writes nanoseconds, which Python's times cannot hold."""
    for index, field in enumerate(batch.schema):
        if pa.types.is_timestamp(field.type) and field.type.unit == "ns":
            times = batch.column(index).cast(pa.timestamp("us", field.type.tz), safe=False)
            batch = batch.set_column(index, field.name, times)
    return batch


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
        elif isinstance(value, bytes):
            try:
                cells[name] = value.decode()  # Hive and Impala do not mark text as text
            except UnicodeDecodeError:
                is_picture = plain_name(name) in ("image", *USUAL["image"])
                cells[name], picture = (None, value) if is_picture else (value, picture)
    if "image" in cells and _PICTURE_NAME in cells:
        cells["image"] = cells.pop(_PICTURE_NAME) or cells["image"]
    return Row(place, cells, picture=picture)


def write(posts: Iterable[Post], output: Output, path: Path) -> None:
    with pq.ParquetWriter(path, _schema(output)) as writer:
        records = (_record(post, output) for post in posts)
        while chunk := list(islice(records, _ROWS_AT_ONCE)):
            writer.write_table(pa.Table.from_pylist(chunk, writer.schema))


def write_splits(posts: Iterable[Post], output: Output, folder: Path) -> None:
    """A file per role that has posts."""
    schema = _schema(output)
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
            waiting[role].append(_record(post, output))
            if len(waiting[role]) == _ROWS_AT_ONCE:
                flush(role)
        for role in (role for role in Role if waiting[role]):
            flush(role)


def _schema(output: Output) -> pa.Schema:
    """Other columns are text, since their types may vary."""
    names = [*map(_free_name, output.columns), _PICTURE_NAME]
    types = dict.fromkeys(names, pa.string()) | {"image": _PICTURE}
    if not output.task.labels_whole_post:
        label = ["category", "sentiment"] if output.task.categories else ["sentiment"]
        types["aspects"] = pa.list_(pa.struct(_SPAN | dict.fromkeys(label, pa.string())))
    return pa.schema(types, {"huggingface": json.dumps(_FEATURES)})


def _free_name(column: str) -> str:
    return f"original_{column}" if column == _PICTURE_NAME else column


def _record(post: Post, output: Output) -> dict[str, Any]:
    record = post_record(post, output.task)
    record |= {_free_name(x): as_cell(record.get(x)) or None for x in output.other_columns}
    return record | {"image": _picture(post, output), _PICTURE_NAME: post.image}


def _picture(post: Post, output: Output) -> dict[str, Any] | None:
    """`datasets` would fail on a file that is no picture."""
    if post.picture_path and open_picture(post.picture_path, 64):
        path = Path(post.picture_path)
        return {"bytes": path.read_bytes(), "path": path.name}
    if post.image:
        output.lose(post, "its picture is missing or unreadable")
    return None
