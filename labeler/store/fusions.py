"""Each model's tuned fusion, and the posts that it is due for."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass

from sqlalchemy import ColumnElement, Connection, case, false, select

from labeler.core.contexts import Source
from labeler.core.fusion import Fusion, Strategy, Tuning
from labeler.core.posts import digest
from labeler.core.predictions import Calibration
from labeler.store.contexts import has_context
from labeler.store.database import chunks, upsert
from labeler.store.predictions import IS_OPEN, of_post
from labeler.store.tables import fusions, posts, predictions


@dataclass(frozen=True, slots=True)
class FusionRecord:
    method: str
    """A hash of the settings and the template that it holds for."""
    dev_posts: int
    dev_contexts: str
    """A hash of the contexts that it was tuned on."""
    calibration: Calibration
    tuning: Tuning

    def key(self, with_context: bool) -> str:
        return digest(self.method, self.calibration, self.tuning.fusion, with_context)


def save_fusion(connection: Connection, version: int, record: FusionRecord) -> None:
    upsert(connection, fusions, [asdict(record) | {"model_version": version}])


def stored_fusion(connection: Connection, version: int, method: str) -> FusionRecord | None:
    row = connection.execute(
        select(fusions).filter_by(model_version=version, method=method)
    ).first()
    if row is None:
        return None
    calibration = Calibration(row.calibration["temperature"], tuple(row.calibration["bias"]))
    tuning = Tuning(**row.tuning | {x: _fusion(**row.tuning[x]) for x in ("fusion", "best")})
    return FusionRecord(row.method, row.dev_posts, row.dev_contexts, calibration, tuning)


def last_context_gain(connection: Connection, method: str) -> float | None:
    """The newest that dev could measure, with any model."""
    query = select(fusions.c.tuning).filter_by(method=method)
    found = connection.scalars(query.order_by(fusions.c.model_version.desc()))
    return next((x for each in found if (x := each.get("context_gain")) is not None), None)


def ids_to_fuse(
    connection: Connection,
    version: int,
    source: Source,
    record: FusionRecord | None,
    even_without_context: Sequence[str],
) -> list[str]:
    """Unlabelled posts whose prediction is not what the fusion would make it."""
    query = select(posts.c.id).join_from(predictions, posts, of_post(version)).where(IS_OPEN)
    fused_by = predictions.c.fused_by
    if record is None:
        return sorted(connection.scalars(query.where(fused_by.is_not(None))))
    is_informed: ColumnElement[bool] = (
        has_context(posts.c.id, source) if record.tuning.uses_contexts else false()
    )
    is_stale = fused_by != case((is_informed, record.key(True)), else_=record.key(False))
    is_waiting = fused_by.is_(None) & (predictions.c.raw_delta <= record.tuning.fusion.alpha)
    due = {*connection.scalars(query.where(is_stale | (is_waiting & is_informed)))}
    for chunk in chunks(even_without_context):
        due.update(connection.scalars(query.where(is_waiting, posts.c.id.in_(chunk))))
    return sorted(due)


def _fusion(alpha: float, beta: float, strategy: str) -> Fusion:
    return Fusion(alpha, beta, Strategy(strategy))
