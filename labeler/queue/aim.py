"""Whether the queue is for teaching the model, or for finishing the corpus."""

from sqlalchemy import Connection

from labeler.settings import QueueSettings
from labeler.store import models


def aims_at_errors(connection: Connection, settings: QueueSettings) -> bool:
    """Posts with many aspects hold most of the errors, but models that learn from them score lower.

    So by default they come first only once more labels no longer improve the model.
    """
    if settings.aim != "auto":
        return settings.aim == "corpus"
    trend = models.latest_trend(connection)
    return trend is not None and trend.is_flat
