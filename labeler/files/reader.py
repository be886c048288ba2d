"""A user's file as posts, with the pictures and captions that go with them."""

import logging
import os
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypedDict, Unpack

from labeler.core.claims import Dropped
from labeler.core.errors import LabelerError
from labeler.core.label_reader import Names
from labeler.core.posts import Post, Role, row_id
from labeler.core.progress import Progress
from labeler.core.scheme import NO_ASPECTS, Label
from labeler.core.tasks import Task
from labeler.files.scheme_offer import scheme_offer
from labeler.formats import read_captions
from labeler.formats.entries import Entry, Interpreter, Reach, Skipped
from labeler.formats.folders import files_of
from labeler.formats.recognise import format_of, read_rows
from labeler.formats.source import STDIN, Source, check_encoding, explained, opened
from labeler.formats.stdin import LINE_FORMATS, LiveStdin
from labeler.pictures.decode import embedded_name, is_remote, keep_picture
from labeler.studio.access import picture_fetcher
from labeler.workspace import Workspace

logger = logging.getLogger(__name__)

_NAMED_BAD_ROWS = 10
_DROPPED_NOTES = {
    Dropped.IMPLICIT_ASPECTS: "Implicit aspects left out (an import keeps them in the history)",
    Dropped.CATEGORIES: "Categories left out (an import keeps them in the history)",
    Dropped.OTHER_SPANS: "Spans left out, being opinion words or on another text",
    Dropped.PREDICTIONS: "Predictions left out, since they are never labels",
    Dropped.SKIPS: "Skips left out, since they are never labels",
    Dropped.DRAFTS: "Drafts left out, since they are never labels",
    Dropped.REJECTED: "Rejected labels left out",
    Dropped.OTHER_PICTURES: "Pictures left out, since a post keeps only its first",
    Dropped.BROKEN_CHARACTERS: "Halves of cut emoji, replaced by U+FFFD",
}
_ONLY_IMPLICIT = (
    "Posts whose only opinions are implicit, and which are labelled here as having no aspect"
)
_NO_CATEGORY = "Labels with an aspect that has no category, which teach nothing about categories"
_NOT_ABOUT_LABELS = (Dropped.OTHER_PICTURES, Dropped.BROKEN_CHARACTERS)


class ReadOptions(TypedDict, total=False):
    images: str | Path | None
    """The folder of the pictures. The default is the file's own."""
    captions: str | Path | None
    """A JSON object of picture names and captions."""
    columns: Mapping[str, str]
    """Field to column, such as {"text": "Body"}. An empty name means that no column holds it."""
    labels: Mapping[str, str]
    """Sentiments that the file spells otherwise, such as {"0": "NEG"}."""
    format: str | None
    """Where the suffix does not say."""
    encoding: str | None
    """Such as "cp1251". UTF-8, UTF-16 and Windows-1252 need not be named."""
    skip_bad: bool
    """Read the good rows of a file that has bad ones."""


@dataclass(slots=True)
class FileSummary:
    file: str
    format: str
    columns: dict[str, str] = field(default_factory=dict)
    """Field to column."""
    other_columns: list[str] = field(default_factory=list)
    encoding: str | None = None
    dropped: dict[str, int] = field(default_factory=dict)
    """What the file holds and labeler does not take, such as {"predictions": 3}."""
    only_implicit: int = 0
    """Labels that say "no aspect", since the project cannot hold their implicit aspects."""
    without_category: int = 0
    """Labels that say nothing of the project's categories, since an aspect of theirs has none."""


class FileReader:
    """Pictures that a file holds inside it are written to `kept_pictures`."""

    def __init__(self, task: Task, kept_pictures: Path, **options: Unpack[ReadOptions]) -> None:
        if unknown := options.keys() - ReadOptions.__optional_keys__:
            raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
        images, captions = options.get("images"), options.get("captions")
        if images and not Path(images).is_dir():
            raise LabelerError(f"--images {images} is not a folder. Check the path.")
        self._task = task
        self.kept_pictures = kept_pictures
        self._images = Path(images) if images else None
        self._captions = read_captions(Path(captions)) if captions else {}
        self._columns = options.get("columns", {})
        self._label_names = _label_names(task, options.get("labels", {}))
        self._format = options.get("format")
        self._encoding = options.get("encoding")
        if self._encoding:
            check_encoding(self._encoding)
        self._skip_bad = options.get("skip_bad", False)
        self._bad_rows = 0
        self._first_bad: list[str] = []
        self._live: LiveStdin | None = None
        self._labels_seen, self._categories_seen = Names(), Names()
        self.summaries: list[FileSummary] = []

    @property
    def is_drained(self) -> bool:
        """Whether asking for the next row may mean waiting for whoever writes to stdin."""
        return self._live is not None and self._live.is_drained

    @property
    def dropped(self) -> dict[str, int]:
        return dict(sum((Counter(each.dropped) for each in self.summaries), Counter[str]()))

    def reject(self, path: Path, entry: Entry, cause: str, remedy: str) -> Skipped:
        """Count an entry as bad, for a cause that the file alone does not show."""
        skipped = Skipped(entry.place, "bad", cause, remedy, entry.rows)
        self._count_bad(path, skipped)
        return skipped

    def _count_bad(self, path: Path, row: Skipped) -> None:
        self._bad_rows += row.rows
        if len(self._first_bad) < _NAMED_BAD_ROWS:
            self._first_bad.append(f"{path}, {row.place}: {row.cause}. {row.remedy}")

    def offer(self, *, has_labels: bool) -> str | None:
        """How to give the project the labels and categories of the files that were read."""
        seen = self._labels_seen, self._categories_seen
        return scheme_offer(self._task, *seen, has_labels=has_labels)

    def check(self, offer: str | None = None) -> None:
        """Raises LabelerError if there were bad rows, unless they are to be skipped."""
        if self._bad_rows and not self._skip_bad:
            count = "1 row is" if self._bad_rows == 1 else f"{self._bad_rows:,} rows are"
            advice = f"{count} bad, so nothing was taken. --skip-bad takes the other rows."
            raise LabelerError("\n".join([*self._first_bad, advice, *filter(None, [offer])]))

    def read(
        self, source: Path, *, with_labels: bool, suggestions: bool = False
    ) -> Iterator[tuple[Path, Entry]]:
        """The rows that give posts. The others are only counted, in the log."""
        skipped: Counter[str] = Counter()
        for path, row in self.rows(source, with_labels=with_labels, suggestions=suggestions):
            if isinstance(row, Entry):
                yield path, row
            else:
                skipped["that have no text" if row.outcome == "no_text" else "that are bad"] += 1
        self.check()
        for kind, count in skipped.items():
            logger.warning("%s: left out the rows %s: %d.", source, kind, count)

    def rows(
        self, source: Path, *, with_labels: bool, suggestions: bool = False, streaming: bool = False
    ) -> Iterator[tuple[Path, Entry | Skipped]]:
        """Every row. Call `check` once all the files have been read.

        With `suggestions`, an entry's claims and opinions are a model's, and its post has no label.
        They are the file's predictions or, in a layout that has no place for those, its labels.
        With `streaming`, rows come in the file's order, and lines from stdin as they arrive.
        """
        is_live = streaming and source == STDIN and self._format in LINE_FORMATS
        live = self._live = LiveStdin(self._encoding) if is_live else None
        reach: Reach = "row" if live else "neighbours" if streaming else "file"
        chosen = self._format or ("jsonl" if live else None)
        for path, role in files_of(source):
            folder = str((self._images or path.parent).resolve())
            names = self._columns, self._label_names
            interpreter = Interpreter(
                self._task, *names, with_labels=with_labels, suggestions=suggestions
            )
            with explained(live) if live else opened(path, self._encoding) as file:
                kind = format_of(file, interpreter.columns, chosen)
                for row in interpreter.entries(read_rows(file, kind, interpreter.columns), reach):
                    if isinstance(row, Entry):
                        self._complete(row, folder, role)
                    elif row.outcome == "bad":
                        self._count_bad(path, row)
                    yield path, row
            self._summarise(file, kind, interpreter, with_labels=with_labels)

    def _summarise(
        self, file: Source, kind: str, interpreter: Interpreter, *, with_labels: bool
    ) -> None:
        counts = file.dropped + interpreter.dropped
        dropped = {x: n for x, n in counts.items() if with_labels or x in _NOT_ABOUT_LABELS}
        notes = [*file.notes, *sorted(interpreter.columns.doubts)]
        if not self._encoding and file.encoding not in (None, "UTF-8"):
            notes.insert(0, f"Read as {file.encoding}. If letters look wrong, give --encoding.")
        notes += [f"{_DROPPED_NOTES[name]}: {count:,}." for name, count in dropped.items()]
        labels = interpreter.labels
        self._labels_seen.update(labels.labels_seen)
        self._categories_seen.update(labels.categories_seen)
        counted = (_ONLY_IMPLICIT, labels.only_implicit), (_NO_CATEGORY, labels.without_category)
        notes += [f"{what}: {count:,}." for what, count in counted if count]
        for note in notes:
            logger.warning("%s: %s", file.path, note)
        self.summaries.append(
            FileSummary(
                str(file.path),
                kind,
                {field: name.strip() for field, name in interpreter.used.items()},
                [*interpreter.others],
                file.encoding,
                {str(name): count for name, count in dropped.items()},
                labels.only_implicit,
                labels.without_category,
            )
        )

    def _complete(self, entry: Entry, folder: str, role: Role | None) -> None:
        """`role` is from the file's name. A row's own is kept, unless it would be trained on."""
        if role and entry.post.role in (None, Role.TRAIN):
            entry.post = replace(entry.post, role=role)
        if entry.post.image or entry.picture:
            entry.post = self._attached(entry, folder)
            entry.picture = None

    def _attached(self, entry: Entry, folder: str) -> Post:
        post, embedded = entry.post, entry.picture
        if embedded:
            name = post.image or embedded_name(embedded)
            path: str | None = keep_picture(self.kept_pictures, embedded_name(embedded), embedded)
        else:
            name = post.image or ""
            path = _on_disk(name, folder)
            if path and entry.is_task and not Path(path).resolve().is_relative_to(folder):
                path = None
        caption = post.caption or self._captions.get(name)
        return replace(post, image=name, picture_path=path, caption=caption)


def _label_names(task: Task, given: Mapping[str, str]) -> dict[str, Label]:
    """With categories, `-2=NONE` says which cell means that a post does not mention one."""
    can_be_absent = task.categories and not task.scheme.label_named(NO_ASPECTS)
    absent = {x: NO_ASPECTS for x, ours in given.items() if can_be_absent and ours == NO_ASPECTS}
    return task.scheme.labels_named({x: y for x, y in given.items() if x not in absent}) | absent


def _on_disk(name: str, folder: str) -> str | None:
    # Strings, since Path objects would take as long as the rest of the row's import.
    path = os.path.join(folder, name.replace("\\", "/"))  # noqa: PTH118
    if os.path.isfile(path):  # noqa: PTH113
        return path
    # Label Studio keeps the file of /data/upload/3/a.jpg as upload/3/a.jpg in its media folder.
    return _on_disk(name.removeprefix("/data/"), folder) if name.startswith("/data/") else None


def read_posts(
    workspace: Workspace | None,
    path: Path,
    reader: FileReader,
    progress: Progress,
    *,
    with_labels: bool,
) -> list[Post]:
    """A file's posts for a model to run on. They are not imported.

    Without a workspace, linked pictures are not fetched.
    """
    items, problems = [], []
    repeats: Counter[str] = Counter()
    for _, entry in reader.read(path, with_labels=with_labels):
        post = entry.post
        if not post.id:  # it gets the id that importing it would give
            first = row_id(post, 0)
            post = replace(post, id=row_id(post, repeats[first]))
            repeats[first] += 1
        items.append(post)
        problems += [f"{entry.place}: {x.problem}" for x in entry.opinions if x.problem]
    if problems:
        logger.warning("%s: left out %d labels, as in %s.", path, len(problems), problems[0])
    if lost := sum(bool(x.image and not x.picture_path and not is_remote(x.image)) for x in items):
        logger.warning("%s: %d pictures were not found. --images names their folder.", path, lost)
    if with_labels and all(post.aspects is None for post in items):
        raise LabelerError(f"{path} has no labelled posts to score against.")
    if workspace is None:
        return items
    return picture_fetcher(workspace).for_any(items, reader.kept_pictures, progress)
