"""PyABSA's APC layout: three lines for each aspect. The text has `$T$` in the aspect's place."""

from collections.abc import Iterator

from labeler.formats.rows import Row, Skipped, bad_row
from labeler.formats.source import Source

PLACEHOLDER = "$T$"


def looks_like(lines: list[str]) -> bool:
    marked = [PLACEHOLDER in line for line in lines[:3]]
    return marked == [True, False, False] and len(lines[2].split()) <= 2


def read(source: Source, _: object) -> Iterator[Row | Skipped]:
    """Each `$T$` starts a record, so one that lacks a line does not spoil the rest."""
    record: list[str] = []
    first = 1
    for number, line in enumerate(map(str.strip, source.lines()), 1):
        if record and line and (PLACEHOLDER in line or len(record) == 3):
            yield _row(f"line {first}", record)
            record = []
        if line:
            first = first if record else number
            record.append(line)
    if record:
        yield _row(f"line {first}", record)


def _row(place: str, lines: list[str]) -> Row | Skipped:
    if len(lines) != 3 or PLACEHOLDER not in lines[0]:
        problem = f"it is not a text with {PLACEHOLDER}, then its aspect, then its sentiment"
        return bad_row(place, ValueError(problem), lines)
    return Row(place, dict(zip(("text", "aspect", "sentiment"), lines, strict=True)))
