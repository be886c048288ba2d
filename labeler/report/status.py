"""Where a project stands."""

import json
import shutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING

from sqlalchemy import Connection

from labeler.core.posts import Role
from labeler.core.stopping import Trend
from labeler.models.versions import damage, labels_since_training
from labeler.queue.few_shot import FewShotSet, current_set
from labeler.queue.quotas import Quotas
from labeler.report.accuracy import Accuracy, read_accuracy
from labeler.store import labels, links, models, posts, predictions, reviews, sets, suggestions
from labeler.store.models import ModelRecord
from labeler.workspace import Workspace, replacing

if TYPE_CHECKING:
    from labeler.queue.forecast import Forecast

_LEAST_FREE_BYTES = 300_000_000  # a model, and some room


@dataclass(frozen=True, slots=True)
class RunState:
    """What a running loop tells other processes."""

    studio_url: str
    project_url: str
    backend_url: str
    problems: list[str] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class Status:
    posts: int
    roles: dict[str, int]
    labelled: int
    dev_labelled: int
    combinations: dict[str, int]
    unusable: int
    flagged: int
    unsettled: int
    """Posts whose annotators disagree."""
    held_back: int
    """Train posts that are not trained on, as their text or a near-duplicate is dev or test."""
    in_review: int
    few_shot_set: FewShotSet | None
    set_names: list[str]
    forecast: Forecast | None
    """For the quotas that are still short, once a model has read some of the pool."""
    trend: Trend | None
    """Of the scores on dev, once there are enough measured models."""
    can_stop: bool
    """No quota that can be filled is short, and the trend is flat."""
    accuracy: Accuracy | None
    """How right the corpus is, once the model has read enough blind posts and some of the pool."""
    model: ModelRecord | None
    """The serving GMP."""
    serving: str | None
    """Its name or, before there is one, `teachers`."""
    new_labels: int
    """Train labels that came after the last retrain."""
    unscored: int | None
    llm: suggestions.LlmUsage | None
    """What the LLM teacher has cost."""
    training: bool
    running: RunState | None
    problems: list[str]
    """What is wrong, each with its remedy."""


def save_run_state(workspace: Workspace, state: RunState) -> None:
    with replacing(workspace.run_file) as file:
        json.dump(asdict(state), file)


def read_status(workspace: Workspace) -> Status:
    running = None
    # The file outlives a loop that was killed, but the lock does not.
    if workspace.is_locked("loop"):
        with suppress(FileNotFoundError):
            running = RunState(**json.loads(workspace.run_file.read_bytes()))
    with workspace.database.read() as connection:
        roles = posts.count_by_role(connection)
        combinations = labels.count_by_combination(connection)
        set_aside = labels.count_set_aside(connection)
        model = models.serving_gmp(connection)
        version = workspace.serving_version(connection)
        few_shot = current_set(connection)
        short = few_shot.train.short if few_shot else {}
        forecast = _forecast(workspace, connection, short)
        trend = models.latest_trend(connection)
        are_full = not short.keys() - (forecast.given_up if forecast else ())
        return Status(
            posts=sum(roles.values()),
            roles=roles,
            labelled=sum(combinations.values()),
            dev_labelled=posts.count_labelled(connection, Role.DEV),
            combinations=combinations,
            unusable=set_aside.get(labels.Status.UNUSABLE, 0),
            flagged=set_aside.get(labels.Status.INVALID, 0),
            unsettled=set_aside.get(labels.Status.LABEL, 0),
            held_back=posts.count_held_back(connection),
            in_review=len(reviews.open_reviews(connection)),
            few_shot_set=few_shot,
            set_names=sets.set_names(connection),
            forecast=forecast,
            trend=trend,
            can_stop=are_full and trend is not None and trend.is_flat,
            accuracy=read_accuracy(workspace, connection),
            model=model,
            serving=None if version is None else models.model_name(version),
            new_labels=labels_since_training(connection),
            unscored=predictions.count_unscored(connection, model.version) if model else None,
            llm=suggestions.llm_usage(connection),
            training=workspace.is_locked("retrain"),
            running=running,
            problems=[
                *_stored_problems(workspace, connection, model),
                *(running.problems if running else ()),
            ],
        )


def _forecast(workspace: Workspace, connection: Connection, short: Quotas) -> Forecast | None:
    if not short:
        return None
    from labeler.queue.estimates import forecast_quotas  # it loads numpy

    return forecast_quotas(workspace, connection, short)


def _stored_problems(
    workspace: Workspace, connection: Connection, model: ModelRecord | None
) -> Iterator[str]:
    """Those that need no running loop to be seen. On a full disk it could not report them."""
    if held := links.held_deletions(connection):
        yield (
            f"{held:,} annotations were deleted in Label Studio, and their labels are still in "
            "force. If that was meant, run `labeler sync --accept-deletions`."
        )
    yield from filter(None, [model and damage(workspace, model), workspace.secrets_problem()])
    if (
        not workspace.database.is_read_only
        and shutil.disk_usage(workspace.folder).free < _LEAST_FREE_BYTES
    ):
        yield "The project's disk is full, or nearly. Free some space."
