"""What the unlabelled posts probably hold, judged from a random sample of them."""

from collections import Counter

from sqlalchemy import Connection

from labeler.core.errors import LabelerError
from labeler.core.posts import Role
from labeler.queue.few_shot import FewShotSet, current_set
from labeler.queue.forecast import Forecast
from labeler.queue.pool import Pool
from labeler.queue.quotas import DERIVED_SIZE, Quotas, derive_quotas
from labeler.store import candidates, posts
from labeler.store import derived_quotas as derived
from labeler.workspace import Workspace

LABELS_THAT_SHOW_SHARES = 30
_SAMPLE = 20_000
_GROWTH = 1.5
_FEWEST_NEW_LABELS = 10
_FEWEST_SCORED = 100


def _sample(workspace: Workspace, connection: Connection) -> tuple[Pool, float]:
    """Also return its share of the whole."""
    version, seed = workspace.serving_version(connection), workspace.settings.queue.seed
    some = [*candidates.candidates(connection, version, seed, _SAMPLE)]
    share = _SAMPLE / candidates.count_open(connection) if len(some) == _SAMPLE else 1
    return Pool(some, candidates.answers(connection), candidates.annotated_keys(connection)), share


def forecast_quotas(workspace: Workspace, connection: Connection, short: Quotas) -> Forecast | None:
    sample, share = _sample(workspace, connection)
    return sample.forecast(short, share)


def derived_quotas(workspace: Workspace) -> Quotas:
    """From the labels, and from the predictions for the posts that have none yet."""
    with workspace.database.read() as connection:
        counts = Counter(x.combination for x in posts.labelled_posts(connection, Role.TRAIN))
        sample, share = _sample(workspace, connection)
        size = min(DERIVED_SIZE, posts.count_by_role(connection)[Role.TRAIN])
    counts.update({name: round(n / share) for name, n in sample.expected_counts().items()})
    if not counts.total():
        raise LabelerError(
            "There are no train labels or predictions to take the combinations' shares from. "
            "Label some posts first, or give the quota: `labeler sample --per-combo 16`."
        )
    return derive_quotas(counts, size)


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
