"""The record of every trained model."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import ColumnElement, Connection, exists, select

from labeler.core.metrics import Scores
from labeler.core.posts import Role
from labeler.core.stopping import Trend
from labeler.store.posts import labelled_posts
from labeler.store.tables import current_labels, models, posts, predictions

TEACHERS = 0
"""The version of the teachers. They serve while no GMP is active."""


@dataclass(frozen=True, slots=True)
class ModelRecord:
    version: int
    active: bool
    has_weights: bool
    by_loop: bool
    labels: int
    set_id: int | None
    last_revision_id: int
    dev_scores: Scores | None
    """None if there were too few dev posts to measure it."""
    seconds: float
    created_at: datetime
    settings: dict[str, Any]

    @property
    def name(self) -> str:
        return model_name(self.version)

    @property
    def recipe(self) -> str:
        """`full`, `quick` or `paper`."""
        return str(self.settings.get("recipe", "full"))


def model_name(version: int | None) -> str:
    return {None: "no-model", TEACHERS: "teachers"}.get(version, f"gmp-{version}")


def add_model(connection: Connection, **columns: Any) -> int:
    insert = models.insert().values(active=False, has_weights=True, **columns)
    version: int = connection.execute(insert.returning(models.c.version)).scalar_one()
    return version


def latest_trend(connection: Connection) -> Trend | None:
    stored = connection.scalar(select(models.c.trend).order_by(models.c.version.desc()).limit(1))
    return Trend(**stored) if stored else None


def start_serving(connection: Connection, version: int) -> None:
    """Make one model serve. Other models' predictions go, since they can be computed again.

    Those that labelled posts had at the time stay: the queue learns from how they turned out.
    """
    connection.execute(models.update().values(active=models.c.version == version))
    was_answered = exists().where(
        current_labels.c.post_id == predictions.c.post_id,
        posts.c.id == predictions.c.post_id,
        posts.c.role == Role.TRAIN,
    )
    is_old = predictions.c.model_version != version
    connection.execute(predictions.delete().where(is_old, ~was_answered))


def forget_weights(connection: Connection, versions: Collection[int]) -> None:
    connection.execute(
        models.update().where(models.c.version.in_(versions)).values(has_weights=False)
    )


def list_models(connection: Connection, *conditions: ColumnElement[bool]) -> list[ModelRecord]:
    query = select(models).where(models.c.version != TEACHERS, *conditions)
    return [
        ModelRecord(
            version=row.version,
            active=row.active,
            has_weights=row.has_weights,
            by_loop=row.by_loop,
            labels=len(row.revision_ids),
            set_id=row.set_id,
            last_revision_id=row.last_revision_id,
            dev_scores=row.dev_scores and Scores(**row.dev_scores),
            seconds=row.seconds,
            # SQLite gives back the UTC time without its zone.
            created_at=row.created_at.replace(tzinfo=row.created_at.tzinfo or UTC),
            settings=row.settings,
        )
        for row in connection.execute(query.order_by(models.c.version))
    ]


def model_of(connection: Connection, version: int) -> ModelRecord:
    [record] = list_models(connection, models.c.version == version)
    return record


def serving_gmp(connection: Connection) -> ModelRecord | None:
    return next(iter(list_models(connection, models.c.active)), None)


def serving_version(connection: Connection, *, teachers_enabled: bool) -> int | None:
    active = select(models.c.version).where(models.c.active, models.c.version != TEACHERS)
    version: int | None = connection.scalar(active)
    return TEACHERS if version is None and teachers_enabled else version


def trained_revision_ids(connection: Connection, version: int) -> list[int]:
    if version == TEACHERS:
        return [each.revision_id for each in labelled_posts(connection, Role.TRAIN)]
    query = select(models.c.revision_ids).where(models.c.version == version)
    return list(connection.execute(query).scalar_one())
