"""Each model's tuned fusion."""

from dataclasses import asdict, dataclass

from sqlalchemy import Connection, select

from labeler.core.fusion import Fusion, Strategy, Tuning
from labeler.core.posts import digest
from labeler.core.predictions import Calibration
from labeler.store.database import upsert
from labeler.store.tables import fusions


@dataclass(frozen=True, slots=True)
class FusionRecord:
    method: str
    """A hash of the settings and the template that it holds for."""
    dev_posts: int
    dev_contexts: str
    """A hash of the contexts that it was tuned on."""
    calibration: Calibration
    tuning: Tuning

    @property
    def key(self) -> str:
        return digest(self.method, self.calibration, self.tuning.fusion)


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


def _fusion(alpha: float, beta: float, strategy: str) -> Fusion:
    return Fusion(alpha, beta, Strategy(strategy))
