"""How good the labels are."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from labeler.project.base import PathLike
from labeler.project.studio import StudioMethods
from labeler.workspace import replacing

if TYPE_CHECKING:
    from labeler.quality.annotators import Quality
    from labeler.quality.review import Finding
    from labeler.report.facts import BlindCheck, Report


class QualityMethods(StudioMethods):
    """Label quality."""

    def review(self, *, size: int = 50, dry_run: bool = False) -> list[Finding]:
        """Put disagreements, invalid labels and `size` likely errors at the front of the queue.

        Your own Label Studio gets them at once. The private one gets them while `up` runs.
        """
        from labeler.quality.review import review
        from labeler.sync.connect import stored_link

        link = stored_link(self._workspace)
        sends = not dry_run and link and not link.private and not self._workspace.is_locked("loop")
        if sends:
            self.sync()  # for the newest labels
        findings = review(self._workspace, size, dry_run=dry_run, progress=self._progress)
        if sends and findings:
            self.sync()
        return findings

    def annotators(self) -> tuple[Quality, BlindCheck | None]:
        """How the annotators work and agree, and how the model does on blind posts."""
        from labeler.quality.annotators import read_quality
        from labeler.report.facts import blind_check

        with self._workspace.database.read() as connection:
            quality = read_quality(connection, self.settings.task)
        return quality, blind_check(self._workspace, self._scorer)

    def report(self, target: PathLike) -> Report:
        """Write the report as one HTML file, and return its facts."""
        from labeler.report.facts import gather
        from labeler.report.page import report_page

        found = gather(self._workspace, self._scorer, scores_pool=True)
        with replacing(Path(target)) as file:
            file.write(report_page(found))
        return found
