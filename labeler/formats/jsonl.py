"""JSON Lines: one post per line."""

import json
from collections.abc import Iterable, Iterator
from typing import Any, TextIO

from labeler.formats.records import Row, at_row, post_record
from labeler.posts import Post, TaskKind


def read(file: TextIO) -> Iterator[Row]:
    for number, line in enumerate(file, 1):
        if line.strip():
            place = f"row {number}"
            with at_row(place):
                record = json.loads(line)
            yield place, record


def write(posts: Iterable[Post], task: TaskKind, file: TextIO) -> None:
    write_records((post_record(post, task) for post in posts), file)


def write_records(records: Iterable[dict[str, Any]], file: TextIO) -> None:
    file.writelines(json.dumps(record, ensure_ascii=False) + "\n" for record in records)
