"""A team's guideline: a plain text file."""

from pathlib import Path

from labeler.formats.source import opened


def read_guideline(path: Path) -> str:
    with opened(path) as source:
        return "\n".join(source.text().splitlines()).strip()
