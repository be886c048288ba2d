"""What the unlabelled posts probably hold, judged from a random sample of them."""

from sqlalchemy import Connection

from labeler.core.errors import LabelerError
from labeler.core.posts import Role
from labeler.queue.few_shot import FewShotSet, current_set, filling_of
from labeler.queue.forecast import Forecast
from labeler.queue.pool import SAMPLE, Pool, read_pool
from labeler.queue.quotas import DERIVED_SIZE, Quotas, count_filling, derivable_names, derive_quotas
from labeler.store import candidates, posts
from labeler.store import derived_quotas as derived
from labeler.workspace import Workspace

LABELS_THAT_SHOW_SHARES = 30
_GROWTH = 1.5
_FEWEST_NEW_LABELS = 10
_FEWEST_SCORED = 100


def _sample(workspace: Workspace, connection: Connection) -> tuple[Pool, float]:
    """Also return its share of the whole."""
    version, seed = workspace.serving_version(connection), workspace.settings.queue.seed
    share = SAMPLE / max(SAMPLE, candidates.count_open(connection))
    return read_pool(connection, version, seed, SAMPLE), share


def forecast_quotas(workspace: Workspace, connection: Connection, short: Quotas) -> Forecast | None:
    sample, share = _sample(workspace, connection)
    return sample.forecast(short, share)


def derived_quotas(workspace: Workspace) -> Quotas:
    """From the labels, and from the predictions for the posts that have none yet."""
    with workspace.database.read() as connection:
        labelled = posts.labelled_posts(connection, Role.TRAIN)
        filling = filling_of(connection, labelled)
        sample, share = _sample(workspace, connection)
        size = min(DERIVED_SIZE, posts.count_by_role(connection)[Role.TRAIN])
    task = workspace.settings.labelling
    names = derivable_names(task, (each.combination for each in labelled))
    known, expected = count_filling(filling.values(), names), sample.expected_counts(names)
    counts = {name: known[name] + round(expected[name] / share) for name in names}
    if not any(counts.values()):
        raise LabelerError(
            "There are no train labels or predictions to take the combinations' shares from. "
            "Label some posts first, or give the quota: `labeler sample --per-combo 16`."
        )
    total = len(labelled) + (round(len(sample.train) / share) if sample.scored else 0)
    return derive_quotas(counts, total, size, task.categories)


def keep_quotas_revised(workspace: Workspace, few_shot: FewShotSet) -> None:
    """Mark a set's quotas as derived, so that `revise_quotas` follows the labels."""
    with workspace.database.write() as connection:
        derived.save_derived(connection, few_shot.id, few_shot.quotas)


def revise_quotas(workspace: Workspace) -> None:
    """Derive the quotas again each time that the labels have grown by half, until they are full.

    Quotas that the user gave never change.
    """
    with workspace.database.read() as connection:
        derived_at = derived.labels_when_derived(connection)
        if derived_at is None:
            return
        due_at = max(derived_at + _FEWEST_NEW_LABELS, _GROWTH * derived_at)
        if posts.count_labelled(connection, Role.TRAIN) < due_at:
            return
        few_shot = current_set(connection)
        sample, _ = _sample(workspace, connection)
    # With a new model that has scored nothing yet, only the labels would count, and the queue
    # chose those.
    if (
        few_shot
        and few_shot.train.short
        and len(sample.scored) >= min(_FEWEST_SCORED, len(sample.train))
    ):
        quotas = derived_quotas(workspace)
        with workspace.database.write() as connection:
            derived.save_derived(connection, few_shot.id, quotas)
