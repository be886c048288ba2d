"""Bringing files of posts into the store."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import groupby
from operator import itemgetter
from pathlib import Path

from sqlalchemy import Connection

from labeler.core.errors import LabelerError
from labeler.core.posts import Post, Role, content_key, one_line
from labeler.core.progress import Progress
from labeler.files.reader import FileReader, FileSummary
from labeler.formats.entries import Entry, Skipped
from labeler.pictures.decode import is_remote
from labeler.store import imports, posts, suggestions
from labeler.store.database import CHUNK
from labeler.store.imported_labels import ImportedLabels, has_labels_stored
from labeler.store.imports import SkippedRow
from labeler.store.merge import Match, Merger, is_bare
from labeler.workspace import Workspace

_LISTED_PROBLEMS = 1000
_PREVIEW_POSTS = 5

_File = tuple[Path, Iterable[Entry | Skipped]]


@dataclass(slots=True)
class ImportReport:
    number: int
    """For `imports undo`."""
    rows: int = 0
    outcomes: dict[str, int] = field(default_factory=dict)
    """What became of the rows: `added`, `already_there`, `joined` to another row of the same post,
    `no_text` or `bad`."""
    added: int = 0
    added_by_role: dict[str, int] = field(default_factory=dict)
    already_there: int = 0
    """Rows whose post was imported before, or stands earlier in the same import."""
    labels_added: int = 0
    labels_replaced: int = 0
    """Posts that had a label, and now have another."""
    labels_disputed: int = 0
    """Posts whose labels now disagree, so that none holds."""
    labels_outvoted: int = 0
    """New labels that are not in force, as a ruling or a majority says otherwise."""
    labels_outdated: int = 0
    """Labels that their posts had before and no longer have. They change nothing."""
    suggestions_added: int = 0
    labels_left_out: int = 0
    problems: list[str] = field(default_factory=list)
    """Why labels were left out, each with its place: the first thousand."""
    dropped: dict[str, int] = field(default_factory=dict)
    """What the files hold and labeler does not take, such as {"predictions": 3}."""
    missing_pictures: int = 0
    first_missing_picture: str | None = None
    linked_pictures: int = 0
    """They are fetched when they are first needed."""
    roles_kept: int = 0
    """Rows that asked for another role than the one their post has."""
    held_back: int = 0
    """Train posts, new or old, that cannot be trained on now that a copy of each is dev or test."""
    files: list[FileSummary] = field(default_factory=list)
    preview: list[Post] = field(default_factory=list)
    """In a dry run, the first few posts."""
    offer: str | None = None
    """If the files have labels or categories that the project lacks, the command to add them."""
    language: str | None = None
    """The posts' language, if this import was the first and recorded it."""


def import_files(
    workspace: Workspace,
    paths: Sequence[Path],
    reader: FileReader,
    *,
    role: Role | None,
    with_labels: bool,
    dry_run: bool,
    overrule: bool = False,
    as_suggestions: bool = False,
    progress: Progress,
) -> ImportReport:
    """Import all the files in one transaction, so that a bad row leaves the store as it was."""
    if as_suggestions and not with_labels:
        raise LabelerError("--unlabelled would drop the suggestions. Give it or --as-suggestions.")
    with workspace.database.write() as connection:
        has_labels = has_labels_stored(connection)
        run = _Import(connection, reader, role, overrule=overrule, as_suggestions=as_suggestions)
        read = partial(reader.rows, with_labels=with_labels, suggestions=as_suggestions)
        files: Iterable[_File] = (
            (path, map(itemgetter(1), rows))
            for source in paths
            for path, rows in groupby(read(source), itemgetter(0))
        )
        if len(paths) > 1:
            files = _in_fixed_order(files, has_posts=posts.has_posts(connection))
        for path, rows in files:
            for done in run.add_file(path, rows):
                progress("Importing", done, None)
        reader.check(offer := reader.offer(has_labels=has_labels))
        report = run.finish()
        report.offer = offer
        if dry_run:
            report.preview = run.preview()
            connection.rollback()
    progress("Importing", report.rows, report.rows)
    return report


def _in_fixed_order(files: Iterable[_File], *, has_posts: bool) -> Iterator[_File]:
    """Which post a row without an id stands for must not depend on the order of the files.

    So rows that could claim an older post wait, and go by their files' names. Bare rows go last,
    so that a file of labels finds the posts of the other files.
    """
    claiming: dict[tuple[Path, int], list[Entry]] = defaultdict(list)
    bare: dict[tuple[Path, int], list[Entry]] = defaultdict(list)

    def at_once(
        file: tuple[Path, int], rows: Iterable[Entry | Skipped]
    ) -> Iterator[Entry | Skipped]:
        for row in rows:
            if isinstance(row, Entry) and not row.post.id and (has_posts or is_bare(row)):
                (bare if is_bare(row) else claiming)[file].append(row)
            else:
                yield row

    for number, (path, rows) in enumerate(files):
        yield path, at_once((path, number), rows)
    for file in sorted(claiming):
        yield file[0], claiming.pop(file)
    for file in sorted(bare) if has_posts else [*bare]:
        yield file[0], bare.pop(file)


class _Import:
    def __init__(
        self,
        connection: Connection,
        reader: FileReader,
        role: Role | None,
        *,
        overrule: bool,
        as_suggestions: bool,
    ) -> None:
        self._connection = connection
        self._reader = reader
        self._role = role
        self._add_opinions = self._add_suggestions if as_suggestions else self._add_labels
        self._number = imports.next_number(connection)
        self._held_back_before = posts.count_held_back(connection)
        self._merger = Merger(connection, self._number)
        self._labels = ImportedLabels(connection, self._number, overrule=overrule)
        self._report = ImportReport(self._number, files=reader.summaries)
        self._outcomes = Counter({"added": 0, "already_there": 0})
        self._skipped: list[SkippedRow] = []
        self._first_ids: list[str] = []

    def add_file(self, path: Path, rows: Iterable[Entry | Skipped]) -> Iterator[int]:
        """Yields how many rows are done."""
        for batch in self._merger.merge(self._entries(path, rows)):
            for match in batch:
                self._count(path, match)
            self._add_opinions(path, [each for each in batch if each.row.opinions and each.posts])
            yield self._outcomes.total()

    def finish(self) -> ImportReport:
        connection, report = self._connection, self._report
        self._store_skipped()
        self._labels.finish(self._merger.unsettled)
        changes = self._merger.finish()
        report.rows, report.outcomes = self._outcomes.total(), dict(self._outcomes)
        report.added = self._outcomes["added"]
        report.already_there = self._outcomes["already_there"]
        report.added_by_role = imports.added_by_role(connection, self._number)
        report.labels_added = self._labels.counts["added"]
        report.labels_outdated = self._labels.counts["outdated"]
        report.labels_replaced = changes["replaced"]
        report.labels_disputed = changes["disputed"]
        report.labels_outvoted = changes["outvoted"]
        report.dropped = self._reader.dropped
        report.roles_kept = self._merger.other_roles
        report.held_back = posts.count_held_back(connection) - self._held_back_before
        files = [_full_name(each.file) for each in report.files]
        imports.add_import(connection, self._number, files, report.outcomes, report.labels_added)
        return report

    def preview(self) -> list[Post]:
        return [*posts.posts_by_id(self._connection, self._first_ids).values()]

    def _entries(self, path: Path, rows: Iterable[Entry | Skipped]) -> Iterator[Entry]:
        for row in rows:
            if isinstance(row, Skipped):
                self._skip(path, row)
                continue
            if self._role:
                row.post = replace(row.post, role=self._role)
            yield row

    def _skip(self, path: Path, row: Skipped) -> None:
        self._outcomes[row.outcome] += row.rows
        told = row.place, row.outcome, row.cause, row.remedy
        self._skipped.append(SkippedRow(_full_name(path), *map(one_line, told)))
        if len(self._skipped) >= CHUNK:
            self._store_skipped()

    def _store_skipped(self) -> None:
        imports.add_skipped(self._connection, self._number, self._skipped)
        self._skipped = []

    def _count(self, path: Path, match: Match[Entry]) -> None:
        entry, report = match.row, self._report
        if not match.posts:
            cause = f"the id {entry.post.id!r} belongs to a post with another text"
            remedy = "Give it an id of its own, or do without the file's ids: --id-column ''."
            self._skip(path, self._reader.reject(path, entry, cause, remedy))
            return
        self._outcomes["added" if match.is_new else "already_there"] += 1
        if entry.rows > 1:
            self._outcomes["joined"] += entry.rows - 1
        stored = match.posts[0]
        if len(self._first_ids) < _PREVIEW_POSTS:
            self._first_ids.append(stored.id)
        if stored.image and not stored.picture_path:
            if is_remote(stored.image):
                report.linked_pictures += 1
            else:
                report.missing_pictures += 1
                report.first_missing_picture = report.first_missing_picture or stored.image
        for problem in (each.problem for each in entry.opinions if each.problem):
            report.labels_left_out += 1
            if len(report.problems) < _LISTED_PROBLEMS:
                report.problems.append(f"{path}, {entry.place}: {problem}.")

    def _add_labels(self, path: Path, labelled: Sequence[Match[Entry]]) -> None:
        for_new_posts = []
        for match in labelled:
            entry = match.row
            for post in match.posts:
                self._merger.unsettled[content_key(post.text, post.image)] = None
                revisions = self._labels.revisions(
                    post.id, entry.opinions, f"{path}, {entry.place}"
                )
                if post.id in self._merger.new_ids:
                    for_new_posts += revisions
                else:
                    self._labels.offer(revisions, by_id=bool(entry.post.id))
        self._labels.add_for_new_posts(for_new_posts)

    def _add_suggestions(self, path: Path, answered: Sequence[Match[Entry]]) -> None:
        by_source = defaultdict(list)
        for entry in (match.row for match in answered):
            for each in entry.opinions:
                if each.aspects is not None:
                    source = each.annotator or one_line(path.name)
                    by_source[source].append((entry.post.text, each.aspects))
        for source, answers in by_source.items():
            added = suggestions.add_imported(self._connection, self._number, source, answers)
            self._report.suggestions_added += added


def _full_name(file: str | Path) -> str:
    """The same from any working folder. `-` is the standard input."""
    return "-" if str(file) == "-" else one_line(str(Path(file).absolute()))
