"""The few-shot set."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial

from sqlalchemy import Connection

from labeler.core.errors import LabelerError
from labeler.core.posts import Role
from labeler.core.tasks import Task
from labeler.queue import quotas as quota_rules
from labeler.queue.quotas import GivenQuota, Quotas, parse_quotas
from labeler.store import candidates, labels, posts, sets
from labeler.templates import quota_presets
from labeler.workspace import Workspace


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


def draw_set(workspace: Workspace, quota: GivenQuota, *, seed: int, with_dev: bool) -> FewShotSet:
    if not 0 <= seed < 2**31:
        raise LabelerError(f"The seed {seed} is out of range. Give one from 0 to {2**31 - 1}.")
    with workspace.database.write() as connection:
        quotas = parse_quota(
            quota, workspace.settings.labelling, labels.count_by_combination(connection)
        )
        drawn: list[str] = []
        for role in (Role.TRAIN, Role.DEV) if with_dev else (Role.TRAIN,):
            names = {x.post_id: x.combination for x in posts.labelled_posts(connection, role)}
            shuffled = ((each, names[each]) for each in quota_rules.in_random_order(names, seed))
            drawn += quota_rules.fill_quotas(
                shuffled, quotas, partial(candidates.texts, connection)
            )
        sets.add_set(connection, quotas, seed, with_dev, drawn)
        few_shot = current_set(connection)
    assert few_shot is not None
    return few_shot


def parse_quota(quota: GivenQuota, task: Task, labelled: Iterable[str]) -> Quotas:
    """`labelled` are the combinations that occur in the labels."""
    if isinstance(quota, Mapping):
        quota = ",".join(f"{name}={count}" for name, count in quota.items())
    every = task.combinations(labelled)
    return quota_presets().get(str(quota).strip().lower()) or parse_quotas(str(quota), every)


def current_set(connection: Connection) -> FewShotSet | None:
    """The newest set: the posts drawn, topped up with later labels in the order that they came."""
    drawn = sets.newest_set(connection)
    if drawn is None:
        return None

    def part(role: Role) -> SetPart:
        pairs = ((x.post_id, x.combination) for x in posts.labelled_posts(connection, role))
        texts = partial(candidates.texts, connection)
        members = quota_rules.fill_quotas(pairs, drawn.quotas, texts, kept=drawn.post_ids)
        have = Counter(members.values())
        counts = {name: have[name] for name in drawn.quotas}
        short = {name: n - have[name] for name, n in drawn.quotas.items() if n > have[name]}
        return SetPart(members, counts, short)

    dev = part(Role.DEV) if drawn.with_dev else None
    return FewShotSet(drawn.id, drawn.quotas, drawn.seed, part(Role.TRAIN), dev)
