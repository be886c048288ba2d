"""Results go to stdout; notes and progress go to stderr."""

import io
import json
import logging
import re
import sys
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import asdict
from datetime import UTC, datetime
from typing import Any

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]+")
_SECONDS_BETWEEN_LINES = 15


class _Notes(logging.Handler):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self.as_json = as_json

    def emit(self, record: logging.LogRecord) -> None:
        text = self.format(record) if record.exc_info else printable(record.getMessage())
        # A log on a full disk must not stop the loop. sys.stderr is looked up each time, since a
        # progress bar replaces it while it shows.
        with suppress(OSError):
            line = _json_line(record.levelname, record.name, text) if self.as_json else text
            print(line, file=sys.stderr, flush=True)


def _json_line(level: str, source: str, message: str) -> str:
    now = datetime.now(UTC).isoformat(timespec="milliseconds")
    return json.dumps({"time": now, "level": level.lower(), "logger": source, "message": message})


def last_words(error: str) -> str:
    if any(getattr(each, "as_json", False) for each in logging.getLogger("labeler").handlers):
        return _json_line("error", "labeler", error)
    # The indent keeps a user's text from passing for a line of ours.
    return "Error: " + "\n  ".join(map(printable, error.split("\n")))


def start_notes(*, as_json: bool = False) -> None:
    logger = logging.getLogger("labeler")
    logger.handlers = [_Notes(as_json)]
    logger.setLevel(logging.INFO)
    logger.propagate = False
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", newline="\n")


def note(message: str) -> None:
    logging.getLogger("labeler").info("%s", message)


def printable(text: str) -> str:
    """One line, with nothing in it that a terminal would act on."""
    return _CONTROL_CHARACTERS.sub(" ", text)


def print_json(value: Any) -> None:
    def plain(item: Any) -> Any:
        return item.isoformat() if hasattr(item, "isoformat") else asdict(item)

    print(json.dumps(value, default=plain, ensure_ascii=False, indent=2))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    cells = [[printable(str(cell)) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        print("  ".join(map(str.ljust, row, widths, strict=True)).rstrip())


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(counts: dict[str, int]) -> str:
    return f" ({', '.join(f'{n:,} {name}' for name, n in counts.items())})" if counts else ""


class ProgressDisplay:
    """A bar in a terminal. In a log, a line now and then."""

    def __init__(self) -> None:
        self._bar: Any = None
        self._activity = ""
        self._last_line = 0.0

    def __call__(self, activity: str, done: int, total: int | None) -> None:
        if activity != self._activity:
            self.close()
            self._activity, self._last_line = activity, time.monotonic()
        if done == total:
            self.close()
        elif sys.stderr.isatty():
            self._bar = self._bar or _start_bar(activity)
            self._bar.update(self._bar.task_ids[0], completed=done, total=total)
        elif time.monotonic() - self._last_line >= _SECONDS_BETWEEN_LINES:
            self._last_line = time.monotonic()
            note(f"{activity}: {done:,}" + (f" of {total:,}" if total else ""))

    def close(self) -> None:
        if self._bar is not None:
            self._bar.stop()
        self._bar, self._activity = None, ""


def _start_bar(activity: str) -> Any:
    from rich import console, progress

    bar = progress.Progress(
        "{task.description}",
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
        console=console.Console(stderr=True),
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
        refresh_per_second=4,
    )
    bar.add_task(activity, total=None)
    bar.start()
    return bar
