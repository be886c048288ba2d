"""Standard input, read line by line as it comes."""

import codecs
import sys
from collections.abc import Iterator
from typing import Any

from labeler.formats.rows import RowError
from labeler.formats.source import MAX_LINE, STDIN, Source

LINE_FORMATS = (None, "jsonl", "ndjson", "lines")
_BLOCK_BYTES = 1 << 16


class LiveStdin(Source):
    def __init__(self, encoding: str | None) -> None:
        super().__init__(STDIN, STDIN, encoding)
        self.is_drained = False
        """Whether all that has come was read, so that the next line may take a long time."""

    def lines(self) -> Iterator[str]:
        # Bytes that fit no character spoil only their own line, as half an emoji would.
        decoder = codecs.getincrementaldecoder(self.encoding or "utf-8-sig")("surrogateescape")
        stream: Any = sys.stdin.buffer
        unfinished: list[str] = []
        while block := stream.read1(_BLOCK_BYTES):
            *lines, rest = decoder.decode(block).split("\n")
            if lines:
                lines[0], unfinished = "".join([*unfinished, lines[0]]), []
            unfinished.append(rest)
            if sum(map(len, unfinished)) > MAX_LINE:
                raise RowError(f"a line has over {MAX_LINE:,} characters. Split it.")
            last = max((index for index, line in enumerate(lines) if line.strip()), default=0)
            for index, line in enumerate(lines):
                self.is_drained = index >= last
                yield line + "\n"
        yield "".join(unfinished) + decoder.decode(b"", final=True) + "\n"
