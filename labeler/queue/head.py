"""The queue: what the store knows, put to the policy."""

from datetime import UTC, datetime, timedelta
from functools import partial

from sqlalchemy import Connection

from labeler.core.picks import Pick
from labeler.core.posts import Role
from labeler.queue.few_shot import current_set
from labeler.queue.pool import read_pool
from labeler.queue.ranking import REMEMBERED_LABELS, Situation, rank
from labeler.settings import QueueSettings
from labeler.store import candidates, census, links, posts, predictions

_AT_WORK = timedelta(minutes=5)


def next_posts(
    connection: Connection, settings: QueueSettings, version: int | None, size: int
) -> list[Pick]:
    few_shot = current_set(connection)
    train = posts.labelled_posts(connection, Role.TRAIN)
    dev = posts.count_labelled(connection, Role.DEV)
    texts = partial(candidates.texts, connection)
    situation = Situation(
        short=few_shot.train.short if few_shot else {},
        dev_wanted=max(0, settings.dev_target - dev),
        labels=len(train) + dev,
        labelled_texts=[*texts(each.post_id for each in train[-REMEMBERED_LABELS:])],
        in_flight=_in_flight(connection),
    )
    unlabelled = read_pool(connection, version, settings.seed)
    asked_for = unlabelled.dev[: max(0, census.dev_labels_requested(connection) - dev)][:size]
    first = {post_id: Pick.to_measure(post_id) for post_id in asked_for}
    ranked = rank(unlabelled, size, situation, texts, settings.order)
    return [*first.values(), *(each for each in ranked if each.post_id not in first)][:size]


def _in_flight(connection: Connection) -> list[str]:
    """Label Studio does not tell who has what open, but it hands tasks out in our order."""
    link = links.active_link(connection)
    ranking = link and links.published_ranking(connection, link)
    if not ranking:
        return []
    waiting = predictions.open_post_ids(connection, ranking.post_ids)
    return [x for x in ranking.post_ids if x in waiting][: annotators_at_work(connection)]


def annotators_at_work(connection: Connection) -> int:
    return candidates.count_annotators(connection, datetime.now(UTC) - _AT_WORK)
