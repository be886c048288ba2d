"""Plain text: one post per line."""

from collections.abc import Iterator
from pathlib import Path

from labeler.formats.rows import Row, open_text


def read(path: Path, _: object) -> Iterator[Row]:
    with open_text(path) as file:
        for number, line in enumerate(file, 1):
            if line.strip():
                yield Row(f"line {number}", {"text": line.strip()})
