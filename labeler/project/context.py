"""Generated background knowledge."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from labeler.project.base import PathLike, ProjectBase

if TYPE_CHECKING:
    from labeler.contexts.import_export import ContextImport
    from labeler.contexts.pipeline import ContextReport


class ContextMethods(ProjectBase):
    """Contexts."""

    def generate_contexts(
        self, *, choose: bool | Sequence[str] = False, limit: int | None = None
    ) -> ContextReport:
        """Give the hard posts contexts, at most `limit` new ones, then tune the fusion on dev.

        `choose` first tries all templates on dev, or those that it names, and keeps the best.
        """
        from labeler.contexts.pipeline import ContextPipeline

        among = None if not choose else () if choose is True else choose
        return ContextPipeline(self._workspace, self._progress).run(limit=limit, among=among)

    def context_templates(self) -> dict[str, str]:
        """Each template's name and request."""
        from labeler.contexts.templates import template_named, template_names

        names = template_names(self._workspace)
        return {name: template_named(self._workspace, name).request for name in names}

    @property
    def context_template(self) -> str:
        """The name of the template in use."""
        from labeler.contexts.templates import template_in_use

        with self._workspace.database.read() as connection:
            return template_in_use(self._workspace, connection).name

    def draft_template(self, name: str, domain: str) -> Path:
        """Have the generator draft a template for posts about `domain`. Return its file."""
        from labeler.contexts.generator import ContextWriter

        return ContextWriter(self._created()).draft_template(name, domain)

    def import_contexts(self, file: PathLike) -> ContextImport:
        """Add contexts that were made elsewhere."""
        from labeler.contexts.import_export import import_contexts

        return import_contexts(self._workspace, Path(file))

    def export_contexts(self, target: PathLike | TextIO) -> int:
        """Write every context as JSON Lines, and return their number."""
        from labeler.contexts.import_export import export_contexts

        return export_contexts(self._workspace, Path(target) if isinstance(target, str) else target)
