"""Few-shot sets. The newest is the current one, and an older one can be asked for by name."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from sqlalchemy import Connection, select

from labeler.core.errors import LabelerError
from labeler.core.scheme import either
from labeler.store.tables import few_shot_members, few_shot_sets


@dataclass(frozen=True, slots=True)
class DrawnSet:
    id: int
    quotas: Mapping[str, int]
    seed: int
    with_dev: bool
    post_ids: frozenset[str]
    name: str | None = None


def add_set(
    connection: Connection,
    quotas: Mapping[str, int],
    seed: int,
    with_dev: bool,
    post_ids: Iterable[str],
    name: str | None = None,
) -> None:
    insert = few_shot_sets.insert().values(
        quotas=dict(quotas), seed=seed, with_dev=with_dev, name=name
    )
    set_id = connection.scalar(insert.returning(few_shot_sets.c.id))
    if rows := [{"set_id": set_id, "post_id": post_id} for post_id in post_ids]:
        connection.execute(few_shot_members.insert(), rows)


def set_names(connection: Connection) -> list[str]:
    name = few_shot_sets.c.name
    return sorted(connection.scalars(select(name).where(name.is_not(None)).distinct()))


def newest_set(connection: Connection, name: str | None = None) -> DrawnSet | None:
    """Of those with that name, if one is given."""
    query = select(few_shot_sets).order_by(few_shot_sets.c.id.desc()).limit(1)
    row = connection.execute(query if name is None else query.filter_by(name=name)).first()
    if row is None and name is not None:
        known = set_names(connection)
        remedy = f"Use {either(known)}." if known else "Draw it with `sample --per-combo --name`."
        raise LabelerError(f"There is no few-shot set named {name!r}. {remedy}")
    if row is None:
        return None
    members = select(few_shot_members.c.post_id).where(few_shot_members.c.set_id == row.id)
    post_ids = frozenset(connection.scalars(members))
    return DrawnSet(row.id, row.quotas, row.seed, row.with_dev, post_ids, row.name)
