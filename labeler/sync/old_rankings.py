"""Deleting old rankings from Label Studio, which keeps every prediction that it is given."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta

from labeler.store.models import model_name
from labeler.sync.connect import Remote

_KEPT = 10
# Submit fails if the prediction behind an open task is gone. The private Label Studio is patched
# against that. In a team's, this is seven times as long as it holds a task for an annotator.
_OPEN_TASK_LIFE = timedelta(days=7)
_MOST_AT_ONCE = 2  # each holds up annotators for a moment
_NAME = re.compile(r"(?:gmp-\d+|teachers|no-model) (\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\.\d{3})")


def ranking_name(model_version: int | None) -> str:
    """Named by the time, so that a retry never adds to a version that half arrived."""
    return f"{model_name(model_version)} {datetime.now(UTC):%Y-%m-%d %H:%M:%S.%f}"[:-3]


def expired(names: Iterable[str], now: datetime, *, private: bool) -> list[str]:
    """Those of our rankings that can go, oldest first. Other predictions are the team's."""
    ours = sorted((match[1], name) for name in names if (match := _NAME.fullmatch(name)))
    newest = f"{now if private else now - _OPEN_TASK_LIFE:%Y-%m-%d %H:%M:%S.%f}"
    return [name for made, name in ours[:-_KEPT] if made < newest]


def prune_rankings(remote: Remote, served: str) -> None:
    names = set(remote.client.prediction_versions(remote.link.project_id)) - {served}
    for name in expired(names, datetime.now(UTC), private=remote.link.private)[:_MOST_AT_ONCE]:
        remote.client.delete_predictions(remote.link.project_id, name)
