"""How right the corpus is, with people's labels where it has them and the model's elsewhere."""

from dataclasses import dataclass

from sqlalchemy import Connection

from labeler.core.questions import FEWEST_BLIND
from labeler.store import census
from labeler.store.models import TEACHERS
from labeler.workspace import Workspace

CHECKS = 100
READ_BY_TEACHERS = 1000
"""Beside 140 blind labels, reading more hardly narrows an interval."""
_SAMPLE_POSTS = 3000  # so that `status` stays quick


@dataclass(frozen=True, slots=True)
class Accuracy:
    """Fractions of all posts."""

    right: float
    """Posts that have a label, or a prediction that is wholly right."""
    low: float
    high: float
    blind: int
    """The blind labels that it rests on."""
    checks: int
    gain: float
    """What the next `checks` labels would add, even if the model learnt nothing from them."""

    def __str__(self) -> str:
        return (
            f"{self.right:.0%} of posts ({100 * self.low:.0f} to {100 * self.high:.0f}) have a "
            f"label or a wholly right prediction. Checking {self.checks} more would add about "
            f"{100 * self.gain:.1f} points."
        )


def most_read(workspace: Workspace, version: int | None, *, afresh: bool = False) -> int | None:
    """The teachers change with each label, and keep only the head's predictions up to date.

    They can read more `afresh`, unless one of them is a chat model, whose calls are paid for.
    """
    settings = workspace.settings
    if version != TEACHERS:
        return None
    if not afresh or settings.teachers.llm:
        return settings.queue.head
    return max(settings.queue.head, min(READ_BY_TEACHERS, settings.teachers.pool_size))


def read_accuracy(
    workspace: Workspace, connection: Connection, *, dev_is_random: bool = False
) -> Accuracy | None:
    """From stored predictions alone. None without enough blind labels that have one."""
    version = workspace.serving_version(connection)
    if version is None or census.count_scored_dev_labels(connection, version) < FEWEST_BLIND:
        return None
    import numpy as np

    from labeler.report.survey import Survey

    survey = Survey(connection, workspace.settings, size=_SAMPLE_POSTS, dev_is_random=dev_is_random)
    estimator = survey.estimator(connection, version, most_read(workspace, version))
    if not (estimator.corrects and survey.is_read.any()):
        return None
    # The sample holds more than its share of the blind labels, so labels are counted in the store.
    labelled, unlabelled = census.count_posts(connection)
    rest, total = np.flatnonzero(~survey.corpus.is_labelled), labelled + unlabelled
    right, low, high = (
        round(float(labelled + unlabelled * x[-1]) / total, 4)
        for x in estimator.of_unlabelled(rest)
    )
    pool = max(1, round(unlabelled * survey.corpus.is_trainable[rest].mean()))
    checks = min(CHECKS, pool)
    gain = min(estimator.errors_at_front(checks, pool) / total, 1 - right)
    return Accuracy(right, low, high, len(survey.blind), checks, round(gain, 4))
