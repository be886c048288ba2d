"""Plain text: one post per line."""

from collections.abc import Iterator

from labeler.formats.rows import Row
from labeler.formats.source import Source


def read(source: Source, _: object) -> Iterator[Row]:
    for number, line in enumerate(source.lines(), 1):
        if text := line.strip():
            yield Row(f"line {number}", {"text": text})
