"""Few-shot sets. The newest is the current one."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from sqlalchemy import Connection, select

from labeler.store.tables import few_shot_members, few_shot_sets


@dataclass(frozen=True, slots=True)
class DrawnSet:
    id: int
    quotas: Mapping[str, int]
    seed: int
    with_dev: bool
    post_ids: frozenset[str]


def add_set(
    connection: Connection,
    quotas: Mapping[str, int],
    seed: int,
    with_dev: bool,
    post_ids: Iterable[str],
) -> None:
    insert = few_shot_sets.insert().values(quotas=dict(quotas), seed=seed, with_dev=with_dev)
    set_id = connection.scalar(insert.returning(few_shot_sets.c.id))
    if rows := [{"set_id": set_id, "post_id": post_id} for post_id in post_ids]:
        connection.execute(few_shot_members.insert(), rows)


def newest_set(connection: Connection) -> DrawnSet | None:
    query = select(few_shot_sets).order_by(few_shot_sets.c.id.desc()).limit(1)
    row = connection.execute(query).first()
    if row is None:
        return None
    members = select(few_shot_members.c.post_id).where(few_shot_members.c.set_id == row.id)
    post_ids = frozenset(connection.scalars(members))
    return DrawnSet(row.id, row.quotas, row.seed, row.with_dev, post_ids)
