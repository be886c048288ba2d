"""The quotas of a few-shot set that labeler derived, and so may revise."""

from collections.abc import Mapping

from sqlalchemy import Connection, select

from labeler.core.posts import Role
from labeler.store.posts import count_labelled
from labeler.store.tables import few_shot_sets


def labels_when_derived(connection: Connection) -> int | None:
    """For the newest set. None if there is none, or if the user gave its quotas."""
    newest = select(few_shot_sets.c.derived_at).order_by(few_shot_sets.c.id.desc()).limit(1)
    labels: int | None = connection.scalar(newest)
    return labels


def save_derived(connection: Connection, set_id: int, quotas: Mapping[str, int]) -> None:
    values = {"quotas": dict(quotas), "derived_at": count_labelled(connection, Role.TRAIN)}
    connection.execute(few_shot_sets.update().filter_by(id=set_id).values(values))
