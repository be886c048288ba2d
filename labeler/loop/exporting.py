"""Writing stored posts to a file."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TextIO

from sqlalchemy import Connection

from labeler.errors import LabelerError
from labeler.formats import FORMAT_OF_SUFFIX, WRITERS
from labeler.loop.sampling import current_set
from labeler.loop.workspace import Workspace, writing
from labeler.posts import Post, Role
from labeler.progress import Progress
from labeler.store import posts
from labeler.store.database import chunks


def _chosen_posts(connection: Connection, *, unlabelled: bool, part: Role | None) -> Iterable[Post]:
    if part is None:
        return posts.all_posts(connection, labelled_only=not unlabelled)
    if unlabelled:
        raise LabelerError("A few-shot set has only labelled posts. Give --set or --all, not both.")
    few_shot = current_set(connection)
    chosen = {Role.TRAIN: few_shot.train, Role.DEV: few_shot.dev}[part] if few_shot else None
    if chosen is None:
        remedy = "labeler sample --per-combo" + " --with-dev" * (part is Role.DEV)
        raise LabelerError(f"No few-shot {part} set has been drawn. Run `{remedy}`.")
    return posts.posts_by_id(connection, sorted(chosen.members)).values()


def export(
    workspace: Workspace,
    target: Path | TextIO,
    file_format: str | None,
    *,
    unlabelled: bool,
    part: Role | None,
    progress: Progress,
) -> int:
    """Return how many posts were written. Without a format, the file's suffix decides."""
    suffix = target.suffix.lower() if isinstance(target, Path) else ""
    write = WRITERS.get(file_format or FORMAT_OF_SUFFIX.get(suffix, "jsonl"))
    if write is None:
        raise LabelerError(f"There is no format {file_format!r}. Use {', '.join(WRITERS)}.")
    written = 0

    def counted(items: Iterable[Post]) -> Iterator[Post]:
        nonlocal written
        for chunk in chunks(items):
            yield from chunk
            written += len(chunk)
            progress("Exporting", written, None)
        progress("Exporting", written, written)

    with workspace.database.read() as connection:
        items = counted(_chosen_posts(connection, unlabelled=unlabelled, part=part))
        with writing(target) as file:
            write(items, workspace.settings.task, file)
    return written
