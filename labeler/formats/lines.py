"""Plain text: one post per line."""

from collections.abc import Iterator
from pathlib import Path

from labeler.formats.rows import Row, lines_of


def read(path: Path, _: object) -> Iterator[Row]:
    for number, line in enumerate(lines_of(path), 1):
        if line.strip():
            yield Row(f"line {number}", {"text": line.strip()})
