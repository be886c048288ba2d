"""JSON Lines: one post per line."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TextIO

from labeler.core.posts import Post
from labeler.formats.output import Output, post_record
from labeler.formats.rows import Row, at_row, lines_of


def read(path: Path, _: object = None) -> Iterator[Row]:
    for number, line in enumerate(lines_of(path), 1):
        if line.strip():
            place = f"row {number}"
            with at_row(place):
                record = json.loads(line)
            yield Row(place, record)


def write(posts: Iterable[Post], output: Output, file: TextIO) -> None:
    write_records((post_record(post, output.task) for post in posts), file)


def write_records(records: Iterable[dict[str, Any]], file: TextIO) -> None:
    file.writelines(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


def write_list(records: Iterable[dict[str, Any]], file: TextIO) -> None:
    """As one JSON list, still with a record per line."""
    file.write("[")
    for index, record in enumerate(records):
        file.write(("," if index else "") + "\n" + json.dumps(record, ensure_ascii=False))
    file.write("\n]\n")
