"""Reading and writing files of posts.

A format's module turns a file into rows, and `entries` turns the rows into posts with labels.
"""

from collections.abc import Iterator
from pathlib import Path

from labeler.core.contexts import Context
from labeler.core.errors import LabelerError
from labeler.core.posts import is_storable
from labeler.formats import contexts
from labeler.formats.source import opened


def read_captions(path: Path) -> dict[str, str | None]:
    """Read a JSON object that maps picture names to captions."""
    with opened(path) as source:
        captions = source.json()
    if not isinstance(captions, dict):
        raise LabelerError(f'{path}: captions must be a JSON object such as {{"a.jpg": "A dog"}}.')
    for name, caption in captions.items():
        if caption is not None and not (isinstance(caption, str) and is_storable(caption)):
            raise LabelerError(f"{path}: the caption of {name} is not plain text. Correct it.")
    return captions


def read_contexts(path: Path) -> Iterator[Context]:
    with opened(path) as source:
        yield from contexts.read(source)


def read_text(path: Path) -> str:
    with opened(path) as source:
        return source.text().replace("\r\n", "\n")
