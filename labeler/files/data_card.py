"""The data card of an exported data set."""

from collections import Counter
from collections.abc import Collection, Mapping

from sqlalchemy import Connection

from labeler.core.posts import Role
from labeler.formats.output import PREDICTION_KEY, Output
from labeler.formats.parquet import SPLIT_FILES
from labeler.quality.annotators import read_quality
from labeler.queue.few_shot import current_set
from labeler.store import labels
from labeler.templates import rendered


def data_card(
    connection: Connection,
    output: Output,
    counts: Mapping[Role, Counter[str]],
    labelled_ids: Collection[str],
    *,
    is_few_shot: bool,
) -> str:
    """It names no annotator.

    Agreement is the whole project's. Among posts with a settled label it would look near perfect.
    """
    return rendered(
        "card.md",
        task=output.task,
        splits={SPLIT_FILES[role]: each for role, each in counts.items() if each},
        combinations=sorted({name for each in counts.values() for name in each}),
        few_shot=current_set(connection),
        is_few_shot=is_few_shot,
        origins=Counter(labels.origins(connection, labelled_ids)),
        quality=read_quality(connection, output.task),
        prediction_column=PREDICTION_KEY if PREDICTION_KEY in output.other_columns else None,
    )
