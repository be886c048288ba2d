"""Comparing the queue's strategies, with a labelled file as the annotator."""

import json
import logging
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from importlib.metadata import version
from pathlib import Path

from labeler.core.errors import LabelerError
from labeler.core.near_duplicates import among
from labeler.core.picks import Order
from labeler.core.posts import DEV_ONE_IN, Post, Role, default_role, digest, text_key
from labeler.core.progress import Progress
from labeler.core.scheme import combination
from labeler.core.tasks import Task
from labeler.queue.quota_names import filled_by
from labeler.queue.quotas import (
    DERIVED_SIZE,
    GivenQuota,
    Quotas,
    count_filling,
    derivable_names,
    derive_quotas,
    fill_quotas,
    parse_quotas,
)
from labeler.settings import Settings
from labeler.simulation.effort import Effort, Run, compare
from labeler.simulation.replay import Replay, Script
from labeler.workspace import Workspace, replacing

logger = logging.getLogger(__name__)

_POSTS_PER_DERIVED_PLACE = 3  # or a pilot's quotas would ask for every post in it


@dataclass(frozen=True, slots=True)
class Simulation:
    train_posts: int
    test_posts: int
    measure: str
    """`F1` or `accuracy`."""
    fast: bool
    quotas: Quotas
    unfillable: dict[str, int]
    """Quotas left out of `labels_to_quota`, each with the few posts that the file has for it."""
    strategies: dict[str, Effort]


def simulate(
    workspace: Workspace,
    labelled: Sequence[Post],
    test: Sequence[Post],
    *,
    quota: GivenQuota | None,
    strategies: Sequence[Order],
    seeds: int,
    budget: int,
    fast: bool,
    progress: Progress,
) -> Simulation:
    """With no `quota`, the quotas follow the file's shares. With an empty one there are none."""
    if fast and not workspace.settings.teachers.enabled:
        raise LabelerError("--fast needs the teachers. Set teachers.enabled, or leave it out.")
    posts, test = _with_roles(labelled, test)
    held_out = [post.text for post in [*posts, *test] if post.role is not Role.TRAIN]
    given = [post for post in posts if post.role is Role.TRAIN]
    is_held = among([post.text for post in given], held_out)
    train = {post.id: post for post, held in zip(given, is_held, strict=True) if not held}
    if not train or not test:
        raise LabelerError("There are too few labelled posts to train on some and test on others.")
    quotas, unfillable = _quotas(quota, train, workspace.settings.labelling)
    script = Script(posts, test, quotas, unfillable, budget, fast)

    # Another release may order the queue otherwise, so its runs are not reused.
    key = digest(version("labeler"), script, _settings_of_run(workspace.settings, Order.GUIDED, 0))
    runs: dict[Order, list[Run]] = {order: [] for order in strategies}
    with workspace.exclusive("simulation"):
        for seed in range(seeds):
            for order, done in runs.items():
                folder = workspace.folder / "simulations" / key / f"{order}-{seed}"
                settings = _settings_of_run(workspace.settings, order, seed)
                done.append(_saved_or_new(workspace, folder, settings, script, progress))
    measure = workspace.settings.labelling.measure
    return Simulation(len(train), len(test), measure, fast, quotas, unfillable, compare(runs))


def _quotas(
    given: GivenQuota | None, train: Mapping[str, Post], task: Task
) -> tuple[Quotas, dict[str, int]]:
    """Also return those that the posts cannot fill, each with the posts that it gets."""
    labels = {post_id: post.aspects or () for post_id, post in train.items()}
    combinations = {combination(each.sentiment for each in label) for label in labels.values()}
    filling = {post_id: filled_by(label) for post_id, label in labels.items()}
    quotas: Quotas = {}
    if given is None:
        counts = count_filling(filling.values(), derivable_names(task, combinations))
        size = min(DERIVED_SIZE, len(train) // _POSTS_PER_DERIVED_PLACE)
        quotas = derive_quotas(counts, len(train), size, task.categories)
    elif given not in ("", {}):
        quotas = parse_quotas(given, task, combinations)
    places = fill_quotas(filling, quotas, lambda ids: (train[x].text for x in ids))
    return quotas, {x: len(taken) for x, taken in places.items() if len(taken) < quotas[x]}


def _with_roles(labelled: Sequence[Post], test: Sequence[Post]) -> tuple[list[Post], list[Post]]:
    """Roles are the file's, or as an import gives them. Test takes a fifth if it has no posts."""
    has_test = bool(test) or any(post.role is Role.TEST for post in labelled)

    def role_of(post: Post) -> Role:
        key = text_key(post.text)
        if not has_test and post.role is not Role.DEV and int(key, 16) % DEV_ONE_IN == 1:
            return Role.TEST
        return post.role or default_role(key)

    cast = [replace(post, role=role_of(post)) for post in labelled]
    cast += [replace(post, role=Role.TEST) for post in test]
    # Two files may number their posts alike.
    cast = [replace(post, id=str(number), extra=None) for number, post in enumerate(cast)]
    return [x for x in cast if x.role is not Role.TEST], [x for x in cast if x.role is Role.TEST]


def _settings_of_run(settings: Settings, order: Order, seed: int) -> Settings:
    changes = {
        "database": "",
        "cluster": "",
        "queue": settings.queue.model_copy(update={"order": order, "seed": seed}),
        "training": settings.training.model_copy(update={"seed": seed}),
        "loop": settings.loop.model_copy(update={"keep_models": 1}),
    }
    return settings.model_copy(update=changes)


def _saved_or_new(
    project: Workspace, folder: Path, settings: Settings, script: Script, progress: Progress
) -> Run:
    result = folder.with_suffix(".json")
    if not result.exists():
        logger.info("Simulating %s, seed %d.", settings.queue.order, settings.queue.seed)
        folder.mkdir(parents=True, exist_ok=True)
        workspace = Workspace(folder, settings, project.cache)
        try:
            run = Replay(workspace, script, progress).run()
        finally:
            workspace.database.close()
        with replacing(result) as file:
            json.dump(asdict(run), file)
    shutil.rmtree(folder, ignore_errors=True)
    saved = json.loads(result.read_bytes())
    return Run(**saved | {"curve": [*map(tuple, saved["curve"])]})
