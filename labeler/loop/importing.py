"""Bringing files of posts into the store."""

import logging
import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path

from sqlalchemy import Connection

from labeler.errors import LabelerError
from labeler.formats import files_of, read_captions, read_posts
from labeler.loop.workspace import Workspace
from labeler.posts import Post, Role, TaskKind
from labeler.progress import Progress
from labeler.store.database import chunks
from labeler.store.labels import Revision, Status, add_revisions, revisions_of_posts
from labeler.store.merging import IdTakenError, merge_posts

logger = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Attachments:
    """Where the pictures and captions of a file's posts are."""

    images: Path | None = None
    """The default is the folder of the file itself."""
    captions: Mapping[str, str | None] = field(default_factory=dict)

    @classmethod
    def find(cls, images: str | Path | None, captions: str | Path | None) -> "Attachments":
        if images and not Path(images).is_dir():
            raise LabelerError(f"--images {images} is not a folder. Check the path.")
        return cls(
            Path(images) if images else None, read_captions(Path(captions)) if captions else {}
        )

    def read(self, path: Path, task: TaskKind, *, with_labels: bool) -> Iterator[tuple[str, Post]]:
        """Yield a file's posts, each with its place in the file."""
        folder = str((self.images or path.parent).resolve())
        unused: set[str] = set()
        for place, post, keys in read_posts(path, task, with_labels=with_labels):
            unused |= keys
            if post.image:
                # Strings, since Path objects would take as long as the rest of the row's import.
                picture = os.path.join(folder, post.image.replace("\\", "/"))  # noqa: PTH118
                post = replace(
                    post,
                    picture_path=picture if os.path.isfile(picture) else None,  # noqa: PTH113
                    caption=post.caption or self.captions.get(post.image),
                )
            yield place, post
        if unused and with_labels:
            logger.warning("%s: not read: %s.", path, ", ".join(sorted(unused)))


@dataclass(slots=True)
class ImportReport:
    rows: int = 0
    added: int = 0
    added_by_role: dict[str, int] = field(default_factory=dict)
    already_there: int = 0
    """Rows whose post was imported before, or stands earlier in the same import."""
    labels_added: int = 0
    missing_pictures: int = 0
    first_missing_picture: str | None = None
    roles_kept: int = 0
    """Rows that asked for another role than the one their post has."""


def import_files(
    workspace: Workspace,
    paths: Sequence[Path],
    attachments: Attachments,
    *,
    role: Role | None,
    with_labels: bool,
    progress: Progress,
) -> ImportReport:
    """Import all the files in one transaction, so that a bad row leaves the store as it was."""
    report = ImportReport()
    with workspace.database.write() as connection:
        for path in chain.from_iterable(map(files_of, paths)):
            labels_seen: Counter[str] = Counter()
            rows = attachments.read(path, workspace.settings.task, with_labels=with_labels)
            for chunk in chunks(rows):
                posts = [replace(post, role=role) if role else post for _, post in chunk]
                try:
                    _import_posts(connection, posts, labels_seen, report)
                except IdTakenError as error:
                    place, post = chunk[error.index]
                    raise LabelerError(
                        f"{path}, {place}: the id {post.id!r} belongs to a post with another text. "
                        "Give it an id of its own, or none."
                    ) from None
                progress("Importing", report.rows, None)
    progress("Importing", report.rows, report.rows)
    return report


def _import_posts(
    connection: Connection, posts: Sequence[Post], labels_seen: Counter[str], report: ImportReport
) -> None:
    merged = merge_posts(connection, posts)
    old_posts = {stored.id for stored, is_new in merged if not is_new}
    said = {(x.post_id, x.source): x.aspects for x in revisions_of_posts(connection, old_posts)}
    revisions = []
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
            report.missing_pictures += 1
            report.first_missing_picture = report.first_missing_picture or stored.image
        if post.aspects is not None:
            # A file may label one post twice. Each is its own source, so neither is lost, and
            # importing the file again changes nothing.
            labels_seen[stored.id] += 1
            source = f"import:{labels_seen[stored.id]}"
            if said.get((stored.id, source)) != post.aspects:
                revisions.append(Revision(stored.id, source, Status.LABEL, post.aspects))
    add_revisions(connection, revisions)
    report.labels_added += len(revisions)
