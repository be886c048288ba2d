"""The few-shot set, and the queue that aims at it."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from sqlalchemy import Connection

from labeler import quotas as quota_rules
from labeler.errors import LabelerError
from labeler.loop.workspace import Workspace
from labeler.posts import NO_ASPECTS, ONLY_SPANS, Role, Sentiment, TaskKind
from labeler.priority import Pick, rank
from labeler.quotas import Quotas
from labeler.settings import QueueSettings
from labeler.store import labels, posts, predictions, sets
from labeler.templates import quota_presets


@dataclass(frozen=True, slots=True)
class SetPart:
    """The train or the dev half of a few-shot set."""

    members: dict[str, str]
    """Post id to combination."""
    counts: dict[str, int]
    short: dict[str, int]


@dataclass(frozen=True, slots=True)
class FewShotSet:
    id: int
    quotas: Quotas
    seed: int
    train: SetPart
    dev: SetPart | None


def draw_set(
    workspace: Workspace, quota: str | Quotas | None, *, seed: int, with_dev: bool
) -> FewShotSet:
    if not 0 <= seed < 2**31:
        raise LabelerError(f"The seed {seed} is out of range. Give one from 0 to {2**31 - 1}.")
    with workspace.database.write() as connection:
        quotas = _quotas(workspace, connection, quota)
        drawn: list[str] = []
        for role in (Role.TRAIN, Role.DEV) if with_dev else (Role.TRAIN,):
            names = {x.post_id: x.combination for x in posts.labelled_posts(connection, role)}
            shuffled = ((each, names[each]) for each in quota_rules.in_random_order(names, seed))
            drawn += quota_rules.fill_quotas(shuffled, quotas)
        sets.add_set(connection, quotas, seed, with_dev, drawn)
        few_shot = current_set(connection)
    assert few_shot is not None
    return few_shot


def _quotas(workspace: Workspace, connection: Connection, quota: str | Quotas | None) -> Quotas:
    if quota is None:
        return _derived_quotas(connection, workspace.serving_version(connection))
    if not isinstance(quota, str):
        quota = ",".join(f"{name}={count}" for name, count in quota.items())
    every: Iterable[str] = quota_rules.SENTIMENT_COMBINATIONS
    if workspace.settings.task is TaskKind.SENTENCE:
        every = map(str, Sentiment)
    elif not workspace.settings.task.judges_sentiment:  # only imported labels can have any
        every = sorted(labels.count_by_combination(connection).keys() - {NO_ASPECTS}) or [
            ONLY_SPANS
        ]
    return quota_presets().get(quota.strip().lower()) or quota_rules.parse_quotas(quota, every)


def _derived_quotas(connection: Connection, version: int | None) -> Quotas:
    """From the labels, and from the predictions for posts that have none yet."""
    counts = Counter(each.combination for each in posts.labelled_posts(connection, Role.TRAIN))
    pool = predictions.candidates(connection, version)
    counts.update(each.combination for each in pool if each.combination)
    if not counts:
        raise LabelerError(
            "There are no train labels to take the shares of the combinations from. "
            "Label some posts first, or give the quota: `labeler sample --per-combo 16`."
        )
    size = min(quota_rules.DERIVED_SIZE, posts.count_by_role(connection)[Role.TRAIN])
    return quota_rules.derive_quotas(counts, size)


def current_set(connection: Connection) -> FewShotSet | None:
    """The newest set: the posts drawn, topped up with later labels in the order that they came."""
    drawn = sets.newest_set(connection)
    if drawn is None:
        return None

    def part(role: Role) -> SetPart:
        labelled = posts.labelled_posts(connection, role)
        labelled.sort(key=lambda each: each.post_id not in drawn.post_ids)
        pairs = ((each.post_id, each.combination) for each in labelled)
        members = quota_rules.fill_quotas(pairs, drawn.quotas)
        have = Counter(members.values())
        counts = {name: have[name] for name in drawn.quotas}
        short = {name: n - have[name] for name, n in drawn.quotas.items() if n > have[name]}
        return SetPart(members, counts, short)

    dev = part(Role.DEV) if drawn.with_dev else None
    return FewShotSet(drawn.id, drawn.quotas, drawn.seed, part(Role.TRAIN), dev)


def next_posts(
    connection: Connection, settings: QueueSettings, model_version: int | None, size: int
) -> list[Pick]:
    few_shot = current_set(connection)
    open_quotas = few_shot.train.short if few_shot else {}
    dev_wanted = max(0, settings.dev_target - posts.count_labelled(connection, Role.DEV))
    return rank(predictions.candidates(connection, model_version), size, open_quotas, dev_wanted)
