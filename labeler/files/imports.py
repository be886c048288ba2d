"""Bringing files of posts into the store."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from sqlalchemy import Connection

from labeler.core.claims import Opinion
from labeler.core.errors import LabelerError
from labeler.core.posts import Post, Role
from labeler.core.progress import Progress
from labeler.files.reader import FileReader, FileSummary
from labeler.formats.entries import Entry
from labeler.pictures.decode import is_remote
from labeler.store.database import chunks
from labeler.store.labels import UNREAD, Revision, Status, add_revisions, revisions_of_posts
from labeler.store.merge import IdTakenError, merge_posts
from labeler.workspace import Workspace

_LISTED_PROBLEMS = 1000
_PREVIEW_POSTS = 5


@dataclass(slots=True)
class ImportReport:
    rows: int = 0
    """Posts in the files. A table's rows for one post count once."""
    added: int = 0
    added_by_role: dict[str, int] = field(default_factory=dict)
    already_there: int = 0
    """Rows whose post was imported before, or stands earlier in the same import."""
    labels_added: int = 0
    labels_left_out: int = 0
    problems: list[str] = field(default_factory=list)
    """Why labels were left out, each with its place: the first thousand."""
    missing_pictures: int = 0
    first_missing_picture: str | None = None
    linked_pictures: int = 0
    """They are fetched when they are first needed."""
    roles_kept: int = 0
    """Rows that asked for another role than the one their post has."""
    files: list[FileSummary] = field(default_factory=list)
    preview: list[Post] = field(default_factory=list)
    """In a dry run, the first few posts."""


def import_files(
    workspace: Workspace,
    paths: Sequence[Path],
    reader: FileReader,
    *,
    role: Role | None,
    with_labels: bool,
    dry_run: bool,
    progress: Progress,
) -> ImportReport:
    """Import all the files in one transaction, so that a bad row leaves the store as it was."""
    report = ImportReport(files=reader.summaries)
    with workspace.database.write() as connection:
        for source in paths:
            labels_seen: Counter[tuple[str, str]] = Counter()
            for chunk in chunks(reader.read(source, with_labels=with_labels)):
                posts = [replace(x.post, role=role) if role else x.post for _, x in chunk]
                merged = _merged(connection, chunk, posts)
                _count(posts, merged, report)
                _add_labels(connection, chunk, merged, labels_seen, report)
                for post, (stored, _) in zip(posts, merged, strict=True) if dry_run else ():
                    if len(report.preview) < _PREVIEW_POSTS:
                        report.preview.append(replace(stored, aspects=post.aspects))
                progress("Importing", report.rows, None)
        if dry_run:
            connection.rollback()
    progress("Importing", report.rows, report.rows)
    return report


def _merged(
    connection: Connection, chunk: Sequence[tuple[Path, Entry]], posts: Sequence[Post]
) -> list[tuple[Post, bool]]:
    try:
        return merge_posts(connection, posts)
    except IdTakenError as error:
        path, entry = chunk[error.index]
        raise LabelerError(
            f"{path}, {entry.place}: the id {entry.post.id!r} belongs to a post with another "
            "text. Give it an id of its own, or do without the file's ids: --id-column ''."
        ) from None


def _count(posts: Sequence[Post], merged: list[tuple[Post, bool]], report: ImportReport) -> None:
    for post, (stored, is_new) in zip(posts, merged, strict=True):
        report.rows += 1
        if is_new:
            report.added += 1
            role = str(stored.role)
            report.added_by_role[role] = report.added_by_role.get(role, 0) + 1
        else:
            report.already_there += 1
        report.roles_kept += post.role not in (None, stored.role)
        if stored.image and not stored.picture_path:
            if is_remote(stored.image):
                report.linked_pictures += 1
            else:
                report.missing_pictures += 1
                report.first_missing_picture = report.first_missing_picture or stored.image


def _add_labels(
    connection: Connection,
    chunk: Sequence[tuple[Path, Entry]],
    merged: list[tuple[Post, bool]],
    labels_seen: Counter[tuple[str, str]],
    report: ImportReport,
) -> None:
    old_posts = {stored.id for stored, is_new in merged if not is_new}
    said = {(x.post_id, x.source): x for x in revisions_of_posts(connection, old_posts)}
    revisions = []
    for (path, entry), (stored, _) in zip(chunk, merged, strict=True):
        for opinion in entry.opinions:
            new = _revision(stored.id, opinion, labels_seen)
            old = said.get((new.post_id, new.source))
            if old is None or (old.status, old.aspects) != (new.status, new.aspects):
                revisions.append(new)
            if opinion.problem:
                report.labels_left_out += 1
                if len(report.problems) < _LISTED_PROBLEMS:
                    report.problems.append(f"{path}, {entry.place}: {opinion.problem}.")
    add_revisions(connection, revisions)
    report.labels_added += sum(each.status is Status.LABEL for each in revisions)


def _revision(post_id: str, opinion: Opinion, labels_seen: Counter[tuple[str, str]]) -> Revision:
    """A file may label one post twice. Each is its own source, so that neither is lost, and
    importing the file again changes nothing.
    """
    origin = ":".join(filter(None, [UNREAD if opinion.problem else "import", opinion.annotator]))
    labels_seen[post_id, origin] += 1
    status = Status.UNUSABLE if opinion.aspects is None else Status.LABEL
    return Revision(
        post_id,
        f"{origin}:{labels_seen[post_id, origin]}",
        Status.INVALID if opinion.problem else status,
        opinion.aspects or (),
        annotator=opinion.annotator,
        submitted=opinion.as_given,
    )
