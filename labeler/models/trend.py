"""Adding a retrain to the learning curve on which the advice to stop rests."""

from collections.abc import Sequence

from labeler.core.posts import Post
from labeler.models.pool_scores import stored_or_new
from labeler.models.scoring import Scorer
from labeler.models.versions import required_version
from labeler.store.trend import save_trend
from labeler.workspace import Workspace


def record_trend(workspace: Workspace, scorer: Scorer, version: int, dev: Sequence[Post]) -> None:
    """Call it once model `version` has been promoted or rejected.

    The serving model's predictions for `dev` are kept too, for the estimate that `status` gives.
    """
    if not dev:
        return
    found = [x.unfused for x in stored_or_new(workspace, scorer, required_version(workspace), dev)]
    with workspace.database.write() as connection:
        save_trend(connection, version, dev, found, workspace.settings.labelling)
