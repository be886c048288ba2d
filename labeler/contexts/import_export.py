"""Contexts to and from files."""

from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from sqlalchemy import func, select

from labeler.contexts.templates import template_in_use
from labeler.core.contexts import IMPORTED
from labeler.formats import contexts as context_files
from labeler.formats import read_contexts
from labeler.store import contexts, posts, predictions, tables
from labeler.store.database import chunks
from labeler.workspace import Workspace, writing


@dataclass(slots=True)
class ContextImport:
    imported: int = 0
    unused: int = 0
    """Of those, the ones that name another generator or template than the project's."""
    empty: int = 0
    unknown: int = 0
    """Rows whose id is no post's."""
    first_unknown: str | None = None


def import_contexts(workspace: Workspace, path: Path) -> ContextImport:
    """All of the file or, if a row is bad, none of it. Of two rows for one place, the last wins."""
    report = ContextImport()
    with workspace.database.write() as connection:
        in_use = template_in_use(workspace, connection).source, IMPORTED
        for chunk in chunks(read_contexts(path)):
            known = posts.posts_by_id(connection, {each.post_id for each in chunk})
            unknown = [each.post_id for each in chunk if each.post_id not in known]
            new = {(x.post_id, x.source): x for x in chunk if x.post_id in known and x.text}
            contexts.save_contexts(connection, new.values())
            changed = (post_id for post_id, source in new if source in in_use)
            predictions.forget_predictions(connection, changed, fused=True)
            report.imported += len(new)
            report.unused += sum(source not in in_use for _, source in new)
            report.empty += sum(not each.text for each in chunk)
            report.unknown += len(unknown)
            report.first_unknown = report.first_unknown or next(iter(unknown), None)
    return report


def export_contexts(workspace: Workspace, target: Path | TextIO) -> int:
    with workspace.database.read() as connection, writing(target) as file:
        context_files.write(contexts.all_contexts(connection), file)
        return connection.scalar(select(func.count()).select_from(tables.contexts)) or 0
