"""Posts and labels, in and out."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Literal, TextIO, Unpack

from labeler.core.posts import Post, Role
from labeler.project.base import PathLike, ProjectBase
from labeler.report.status import Status, read_status
from labeler.store import posts

if TYPE_CHECKING:
    from labeler.files.imports import ImportReport
    from labeler.files.reader import ReadOptions


class DataMethods(ProjectBase):
    """Posts and labels."""

    def import_files(
        self,
        *files: PathLike,
        split: Role | str | None = None,
        unlabelled: bool = False,
        dry_run: bool = False,
        **reading: Unpack[ReadOptions],
    ) -> ImportReport:
        """Add the files' posts, and their labels unless `unlabelled`: all of them, or none.

        A dry run reports the same, and changes nothing.
        """
        from labeler.files.imports import import_files
        from labeler.files.reader import FileReader

        if dry_run and not self.exists:
            with (
                TemporaryDirectory() as folder,
                type(self)(folder, progress=self._progress) as empty,
            ):
                empty.init()
                return empty.import_files(
                    *files, split=split, unlabelled=unlabelled, dry_run=True, **reading
                )
        workspace = self._created()
        pictures = Path(self._scratch.name) if dry_run else workspace.pictures_folder
        return import_files(
            workspace,
            [Path(file) for file in files],
            FileReader(self.settings.task, pictures, **reading),
            role=Role(split) if split else None,
            with_labels=not unlabelled,
            dry_run=dry_run,
            progress=self._progress,
        )

    def export(
        self,
        target: PathLike | TextIO,
        *,
        format: str | None = None,
        unlabelled: bool = False,
        few_shot: Literal["train", "dev"] | None = None,
        predictions: bool = False,
    ) -> int:
        """Write the labelled posts, with the `unlabelled` ones too, or half of the few-shot set.

        `predictions` adds the serving model's, apart from the labels.
        """
        from labeler.files.export import export

        return export(
            self._workspace,
            Path(target) if isinstance(target, str) else target,
            format,
            unlabelled=unlabelled,
            part=Role(few_shot) if few_shot else None,
            predictions=predictions,
            progress=self._progress,
        )

    def posts(self, ids: Iterable[str] | None = None) -> list[Post]:
        """Every stored post with its label, or those with these ids."""
        with self._workspace.database.read() as connection:
            if ids is None:
                return list(posts.all_posts(connection, labelled_only=False))
            return list(posts.posts_by_id(connection, ids).values())

    def status(self) -> Status:
        """The labels, the quotas, the model, and what is running or wrong."""
        return read_status(self._workspace)
