"""Few-shot sets."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import chain

from sqlalchemy import Connection

from labeler.core.errors import LabelerError
from labeler.core.posts import IMPLICIT, Aspect, Role
from labeler.core.scheme import LONGEST_NAME, NO_ASPECTS
from labeler.queue.quota_names import filled_by
from labeler.queue.quotas import (
    Filling,
    GivenQuota,
    Quotas,
    fill_quotas,
    in_random_order,
    parse_quotas,
    with_current_names,
)
from labeler.store import candidates, labels, posts, sets
from labeler.store.database import task_of
from labeler.store.posts import LabelledPost
from labeler.workspace import Workspace


@dataclass(frozen=True, slots=True)
class SetPart:
    """The train or the dev half of a few-shot set."""

    members: dict[str, str]
    """Post id to combination."""
    counts: dict[str, int]
    """The places that are taken in each quota. A post may have one in several."""
    short: dict[str, int]


@dataclass(frozen=True, slots=True)
class FewShotSet:
    id: int
    quotas: Quotas
    seed: int
    train: SetPart
    dev: SetPart | None
    name: str | None = None


def draw_set(
    workspace: Workspace, quota: GivenQuota, *, seed: int, with_dev: bool, name: str | None = None
) -> FewShotSet:
    """It becomes the current set, and takes the place of an older one with the same name."""
    if not 0 <= seed < 2**31:
        raise LabelerError(f"The seed {seed} is out of range. Give one from 0 to {2**31 - 1}.")
    if name is not None:
        _check_name(name)
    with workspace.database.write() as connection:
        task, texts = workspace.settings.labelling, partial(candidates.texts, connection)
        quotas = parse_quotas(quota, task, labels.count_by_combination(connection))
        drawn: list[str] = []
        for role in (Role.TRAIN, Role.DEV) if with_dev else (Role.TRAIN,):
            filling = filling_of(connection, posts.labelled_posts(connection, role))
            shuffled = {each: filling[each] for each in in_random_order(filling, seed)}
            drawn += _members(fill_quotas(shuffled, quotas, texts))
        sets.add_set(connection, quotas, seed, with_dev, drawn, name)
        few_shot = current_set(connection)
    assert few_shot is not None
    return few_shot


def _check_name(name: str) -> None:
    if not 0 < len(name) <= LONGEST_NAME or name != name.strip() or not name.isprintable():
        raise LabelerError(
            f"A set cannot be named {name[: LONGEST_NAME + 1]!r}. Give up to {LONGEST_NAME} "
            "characters on one line, with no space at either end."
        )


def current_set(connection: Connection, name: str | None = None) -> FewShotSet | None:
    """The newest set, or the newest with that name.

    It has the posts that were drawn, topped up with later labels in the order that they came.
    """
    drawn = sets.newest_set(connection, name)
    if drawn is None:
        return None
    quotas = with_current_names(drawn.quotas, task_of(connection).scheme)
    kept, texts = in_random_order(drawn.post_ids, drawn.seed), partial(candidates.texts, connection)

    def part(role: Role) -> SetPart:
        labelled = posts.labelled_posts(connection, role)
        places = fill_quotas(filling_of(connection, labelled), quotas, texts, kept)
        combinations = {each.post_id: each.combination for each in labelled}
        counts = {name: len(taken) for name, taken in places.items()}
        short = {name: n - counts[name] for name, n in quotas.items() if n > counts[name]}
        return SetPart({x: combinations[x] for x in _members(places)}, counts, short)

    dev = part(Role.DEV) if drawn.with_dev else None
    return FewShotSet(drawn.id, quotas, drawn.seed, part(Role.TRAIN), dev, drawn.name)


def _members(places: Mapping[str, Iterable[str]]) -> list[str]:
    return [*dict.fromkeys(chain.from_iterable(places.values()))]


def filling_of(connection: Connection, labelled: Sequence[LabelledPost]) -> Filling:
    if task_of(connection).categories:
        found = candidates.labels_of(connection, (each.post_id for each in labelled))
        return {post_id: filled_by(label) for post_id, label in found}

    @cache  # the combination says all, which spares reading many labels
    def filled_with(combination: str) -> frozenset[str]:
        return filled_by(Aspect(*IMPLICIT, x) for x in combination.split("+") if x != NO_ASPECTS)

    return {each.post_id: filled_with(each.combination) for each in labelled}
