"""A file that is being read: unpacked if need be, and decoded."""

import codecs
import gzip
import json
import sys
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property, partial
from io import BufferedIOBase
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any

from charset_normalizer import from_bytes

from labeler.core.claims import Dropped
from labeler.core.errors import LabelerError
from labeler.formats.rows import RowError, cause_of

STDIN = Path("-")
MAX_LINE = 70_000_000  # room for the largest picture, as a data URI
MAX_WHOLE_BYTES = 500_000_000
MAX_COPIED_BYTES = 4_000_000_000
OPENING_LINES = 20

# In order of preference. With more to choose from, short Spanish or Danish files pass for Polish.
_ENCODINGS = {"utf_8": "UTF-8", "utf_16": "UTF-16", "cp1252": "Windows-1252"}
_MOST_CHAOS = 0.5  # Russian or Chinese text scores above this when it is read as Windows-1252
_LARGEST_DETECTED = 100_000_000


class Source:
    """`path` is what the user named. Its bytes are in `file`, which can be read many times."""

    def __init__(self, path: Path, file: Path, encoding: str | None) -> None:
        self.path = path
        self.file = file
        self.encoding = encoding
        """As chosen, or else known once some text has been read."""
        self.dropped: Counter[Dropped] = Counter()
        self.notes: list[str] = []
        """Sentences for the user, about how the file was understood."""

    @property
    def suffix(self) -> str:
        """`csv` for posts.CSV.gz."""
        return Path(self.path.name.lower().removesuffix(".gz")).suffix.removeprefix(".")

    def _open(self) -> IO[str]:
        self.encoding = self.encoding or self._detected()
        is_utf8 = codecs.lookup(self.encoding).name == "utf-8"
        return self.file.open(encoding="utf-8-sig" if is_utf8 else self.encoding, newline="")

    def _detected(self) -> str:
        if self.file.stat().st_size > _LARGEST_DETECTED:
            return "UTF-8"
        # The library's own favourite can be Windows-1252 for UTF-8 that is rich in emoji.
        matches = from_bytes(self.file.read_bytes(), cp_isolation=[*_ENCODINGS], threshold=1e9)
        fitting = {x.encoding for x in matches if x.encoding != "cp1252" or x.chaos < _MOST_CHAOS}
        return next((name for x, name in _ENCODINGS.items() if x in fitting), "UTF-8")

    def lines(self) -> Iterator[str]:
        """Each with its line end."""
        with self._open() as file:
            for number, line in enumerate(iter(partial(file.readline, MAX_LINE + 1), ""), 1):
                if len(line) > MAX_LINE:
                    raise RowError(f"line {number}: it has over {MAX_LINE:,} characters. Split it.")
                yield line

    @cached_property
    def opening(self) -> list[str]:
        """The starts of the first lines that are not blank, to recognise a layout by."""
        with self._open() as file:
            lines = (line.strip() for line in iter(partial(file.readline, 1_000_000), ""))
            return list(islice(filter(None, lines), OPENING_LINES))

    def text(self) -> str:
        check_whole_size(self.file.stat().st_size)
        with self._open() as file:
            return file.read()

    def json(self) -> Any:
        text = self.text()
        try:
            return json.loads(text)
        except (ValueError, RecursionError) as error:
            raise RowError(f"line {getattr(error, 'lineno', 1)}: {cause_of(error)}.") from None


def check_whole_size(size: int) -> None:
    """For the formats that have to be held in memory."""
    if size > MAX_WHOLE_BYTES:
        raise RowError(
            f"line 1: it holds over {MAX_WHOLE_BYTES:,} bytes. Split it, or save it as JSON Lines "
            "or CSV, which may be of any size."
        )


def check_encoding(name: str) -> None:
    try:
        "a".encode(name)
    except LookupError, ValueError:
        raise LabelerError(
            f"There is no encoding {name!r}. Give one such as utf-8, cp1252 or cp1251."
        ) from None


@contextmanager
def opened(path: Path, encoding: str | None = None) -> Iterator[Source]:
    source = Source(path, path, encoding)
    with explained(source), ExitStack() as stack:
        if path == STDIN:
            source.file = _copied(sys.stdin.buffer, stack)
        elif not path.is_file():  # a pipe can be read only once
            source.file = _copied(stack.enter_context(path.open("rb")), stack)
        if stack.enter_context(source.file.open("rb")).read(2) == b"\x1f\x8b":
            source.file = _copied(stack.enter_context(gzip.open(source.file)), stack)
        yield source


@contextmanager
def explained(source: Source) -> Iterator[Source]:
    """A problem with the file, now or while it is read, becomes a LabelerError that names it."""
    path = source.path
    try:
        yield source
    except RowError as error:
        raise LabelerError(f"{path}, {error}") from None
    except UnicodeError:
        raise LabelerError(
            f"{path} is not {source.encoding} text. Save it again as UTF-8, or name its encoding, "
            "as in --encoding cp1251."
        ) from None
    except gzip.BadGzipFile, EOFError, zlib.error:
        raise LabelerError(f"{path} is a damaged or incomplete gzip file. Get it again.") from None
    except OSError as error:
        raise LabelerError(f"Cannot read {path}: {error.strerror}. Check the path.") from None


def _copied(stream: IO[bytes] | BufferedIOBase, stack: ExitStack) -> Path:
    copy = Path(stack.enter_context(TemporaryDirectory(prefix="labeler-"))) / "copy"
    with copy.open("wb") as file:
        while block := stream.read(1 << 20):
            if file.write(block) and file.tell() > MAX_COPIED_BYTES:
                raise RowError(
                    f"line 1: it holds over {MAX_COPIED_BYTES:,} bytes. Give it as a plain file."
                )
    return copy
