"""What each retrain left serving said of the dev posts, and the trend that this shows."""

from collections.abc import Sequence
from dataclasses import asdict

from sqlalchemy import Connection, select

from labeler.core.posts import Post, digest, renamed
from labeler.core.predictions import Prediction
from labeler.core.stopping import Retrain, trend_of
from labeler.core.tasks import Task
from labeler.store.revisions import aspects_as_json, aspects_from_json
from labeler.store.tables import dev_answers, models


def save_trend(
    connection: Connection,
    version: int,
    dev: Sequence[Post],
    by_serving: Sequence[Prediction],
    task: Task,
) -> None:
    """After retrain `version`, with the predictions of whichever model now serves.

    The trend is worked out here so that `status` only has to read it.
    """
    pairs = zip(dev, by_serving, strict=True)
    answers = {digest(post.id): aspects_as_json(each.likeliest) for post, each in pairs}
    connection.execute(dev_answers.insert().values(model_version=version, answers=answers))
    query = select(models.c.revision_ids, dev_answers.c.answers).join_from(dev_answers, models)
    retrains = [
        Retrain(
            len(learnt),
            {key: renamed(aspects_from_json(each), task.scheme) for key, each in said.items()},
        )
        for learnt, said in connection.execute(query.order_by(models.c.version))
    ]
    if trend := trend_of(retrains, {digest(x.id): x.aspects or () for x in dev}, task):
        connection.execute(models.update().filter_by(version=version).values(trend=asdict(trend)))
