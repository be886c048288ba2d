"""The record of every import."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import NamedTuple

from sqlalchemy import Connection, func, select

from labeler.store.database import chunks
from labeler.store.tables import imports, posts, skipped_rows


@dataclass(frozen=True, slots=True)
class ImportRecord:
    number: int
    files: list[str]
    outcomes: dict[str, int]
    labels: int
    is_undone: bool
    created_at: datetime


class SkippedRow(NamedTuple):
    file: str
    place: str
    outcome: str
    cause: str
    remedy: str


def next_number(connection: Connection) -> int:
    return (connection.scalar(select(func.max(imports.c.id))) or 0) + 1


def add_import(
    connection: Connection,
    number: int,
    files: Sequence[str],
    outcomes: Mapping[str, int],
    labels: int,
) -> None:
    record = {"id": number, "files": files, "outcomes": outcomes, "labels": labels}
    connection.execute(imports.insert().values(is_undone=False, **record))


def list_imports(connection: Connection) -> list[ImportRecord]:
    rows = connection.execute(select(imports).order_by(imports.c.id))
    return [
        # SQLite gives back the UTC time without its zone.
        ImportRecord(
            number, files, outcomes, labels, is_undone, at.replace(tzinfo=at.tzinfo or UTC)
        )
        for number, files, outcomes, labels, is_undone, at in rows
    ]


def added_by_role(connection: Connection, number: int) -> dict[str, int]:
    query = select(posts.c.role, func.count()).filter_by(import_id=number).group_by(posts.c.role)
    return dict(connection.execute(query.order_by(func.min(posts.c.position))).all())


def first_import_time(connection: Connection, post_ids: Iterable[str]) -> datetime:
    """When the oldest of these posts came. For one that no import brought, the earliest time."""
    query = select(posts.c.import_id).distinct()
    found = (connection.scalars(query.where(posts.c.id.in_(x))) for x in chunks(post_ids))
    times = {each.number: each.created_at for each in list_imports(connection)}
    earliest = datetime.min.replace(tzinfo=UTC)
    return min((times.get(x, earliest) for numbers in found for x in numbers), default=earliest)


def add_skipped(connection: Connection, number: int, skipped: Iterable[SkippedRow]) -> None:
    if rows := [each._asdict() | {"import_id": number} for each in skipped]:
        connection.execute(skipped_rows.insert(), rows)


def still_skipped(connection: Connection) -> list[SkippedRow]:
    """Of each file only its latest import counts, since the file may have been corrected."""
    standing = (each for each in list_imports(connection) if not each.is_undone)
    latest = {file: each.number for each in standing for file in each.files}
    query = select(skipped_rows.c.import_id, *(skipped_rows.c[x] for x in SkippedRow._fields))
    rows = connection.execute(query.order_by(skipped_rows.c.id))
    return [SkippedRow(*row[1:]) for row in rows if latest.get(row.file) == row.import_id]
