"""What every part of the Python API shares: the folder, its store and its loaded model."""

from __future__ import annotations

from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Self

from labeler.core.errors import LabelerError
from labeler.core.progress import Progress, silent
from labeler.core.tasks import Task
from labeler.settings import Settings, default_project_folder
from labeler.workspace import Workspace, create_project, is_project

if TYPE_CHECKING:
    from labeler.files.reader import FileReader, ReadOptions
    from labeler.models.scoring import Scorer

PathLike = str | Path


class ProjectBase:
    """Opening and closing."""

    def __init__(self, folder: PathLike | None = None, *, progress: Progress = silent) -> None:
        self.folder = Path(folder or default_project_folder()).expanduser()
        self._progress = progress

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Release the database's connections and the loaded model."""
        vars(self).pop("_scorer", None)
        if scratch := vars(self).pop("_scratch", None):
            scratch.cleanup()
        if workspace := vars(self).pop("_workspace", None):
            workspace.database.close()

    @property
    def exists(self) -> bool:
        """Whether the project has been created."""
        return is_project(self.folder)

    @property
    def settings(self) -> Settings:
        """As they were when the project was opened."""
        return self._workspace.settings

    @cached_property
    def _workspace(self) -> Workspace:
        return Workspace(self.folder)

    @cached_property
    def _scorer(self) -> Scorer:
        from labeler.models.scoring import Scorer

        # Files of any size pass through `predict`, and the database must not grow with them.
        return Scorer(self._workspace, keep_readings=False)

    @cached_property
    def _scratch(self) -> TemporaryDirectory[str]:
        """For the pictures of files that are read and not imported."""
        return TemporaryDirectory(prefix="labeler-")

    def _reader(self, options: ReadOptions, kept_pictures: Path | None = None) -> FileReader:
        from labeler.files.reader import FileReader

        return FileReader(self.settings.task, kept_pictures or Path(self._scratch.name), **options)

    def _created(self) -> Workspace:
        if not self.exists:
            self.init()
        return self._workspace

    def init(self, *, task: str = "jmasa", database: str | None = None) -> None:
        """Create the project. `database` is an SQLAlchemy URL; the default is an SQLite file."""
        if task not in list(Task):
            raise LabelerError(f"There is no task {task!r}. Use {', '.join(Task)}.")
        create_project(self.folder, task=str(task), **({"database": database} if database else {}))
