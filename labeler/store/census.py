"""Every post in a few columns, for estimates about the whole corpus."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, func, null, select, true

from labeler.core.posts import Aspect, Role, digest
from labeler.core.predictions import Prediction
from labeler.core.settling import REVIEW
from labeler.core.tasks import UNDECIDED
from labeler.store.database import CHUNK, chunks, task_of
from labeler.store.predictions import IS_OPEN, of_post, prediction_of_row, stage_of
from labeler.store.revisions import aspects_from_json
from labeler.store.roles import IS_TRAINABLE
from labeler.store.tables import (
    blind_requests,
    current_labels,
    label_revisions,
    posts,
    predictions,
    schemes,
    studio_tasks,
)

_IS_LABELLED = current_labels.c.combination.is_not(None)
_IS_DEV = posts.c.role == Role.DEV


class Entry(NamedTuple):
    position: int
    text_key: str
    is_trainable: bool
    is_dev: bool
    post_import: int
    label_import: int
    revision: int
    """The newest that holds in its label, or 0."""
    label: tuple[Aspect, ...] | None
    columns: dict[str, Any] | None


def first_at_random(connection: Connection, seed: int, size: int) -> ColumnElement[bool]:
    """A condition for about so many posts at the start of the queue's random order."""
    key, start = posts.c.text_key, digest(seed) if seed else ""
    total = connection.scalar(select(func.count()).select_from(posts)) or 0
    if total <= size:
        return true()
    end = f"{(int(start or '0', 16) + 2**64 * size // total) % 2**64:016x}"
    return (key >= start) & (key < end) if start < end else (key >= start) | (key < end)


def entries(
    connection: Connection, among: ColumnElement[bool], *, with_columns: bool
) -> Iterator[Entry]:
    """In no order. Posts that are set aside are left out."""
    query = (
        select(posts.c.position, posts.c.text_key, IS_TRAINABLE, _IS_DEV)
        .add_columns(*(func.coalesce(x.c.import_id, 0) for x in (posts, label_revisions)))
        .add_columns(func.coalesce(current_labels.c.revision_id, 0))
        .add_columns(current_labels.c.aspects, posts.c.extra if with_columns else null())
        .select_from(posts.outerjoin(current_labels))
        .outerjoin(label_revisions, label_revisions.c.id == current_labels.c.revision_id)
        .where(among, _IS_LABELLED | current_labels.c.post_id.is_(None))
    )
    for *facts, label, columns in connection.execute(query.execution_options(yield_per=CHUNK)):
        yield Entry._make((*facts, None if label is None else aspects_from_json(label), columns))


def categories_since(connection: Connection) -> dict[str, int]:
    """For each category, the last revision that was made before annotators could give it."""
    now = task_of(connection).scheme
    since: dict[str, int] = {}
    query = select(schemes.c.scheme, schemes.c.after_revision_id).order_by(schemes.c.id)
    for scheme, after in connection.execute(query):
        names = {*map(now.current_name, scheme["categories"])}
        since = {name: since.get(name, after) for name in names}
    return {name: since.get(name, 0) for name in now.categories}


def passed_over(connection: Connection) -> list[int]:
    """The positions of dev posts that were skipped, or labelled over a suggestion."""
    was_skipped = posts.c.id.in_(select(studio_tasks.c.post_id).where(studio_tasks.c.skips > 0))
    skipped = select(posts.c.position).where(_IS_DEV, IS_OPEN, was_skipped)
    # A review shows people's own labels, which is no suggestion.
    shown = (
        select(posts.c.position, label_revisions.c.shown)
        .join_from(label_revisions, posts)
        .where(_IS_DEV, label_revisions.c.shown.is_not(None))
        .where(~label_revisions.c.source.startswith(REVIEW))
    )
    guided = (position for position, seen in connection.execute(shown) if _suggests(seen))
    return [*connection.scalars(skipped), *guided]


def _suggests(shown: Any) -> bool:
    """A blind post's pre-annotation is empty or, in MASC, has only its undecided spans."""
    items = shown.get("result") or () if isinstance(shown, dict) else ()
    values = (x.get("value") or {} for x in items if isinstance(x, dict))
    return any(UNDECIDED not in (value.get("labels") or ()) for value in values)


def scored_positions(
    connection: Connection, version: int, among: ColumnElement[bool]
) -> Iterator[tuple[int, str]]:
    """Each with the stage of the teachers that scored it, which for a GMP is empty."""
    query = select(posts.c.position, predictions.c.taught_by)
    query = query.join_from(posts, predictions, of_post(version)).where(among)
    for position, taught_by in connection.execute(query.execution_options(yield_per=CHUNK)):
        yield position, stage_of(taught_by or "")


def scored(
    connection: Connection, version: int, among: ColumnElement[bool]
) -> Iterator[tuple[int, str, str, Prediction]]:
    """Each post's position, id and text, and the prediction as it was before any fusion."""
    query = (
        select(posts.c.position, posts.c.id, posts.c.text)
        .add_columns(predictions.c.aspects, predictions.c.missed, predictions.c.fused_by)
        .join_from(posts, predictions, of_post(version))
        .where(among)
    )
    for row in connection.execute(query.execution_options(yield_per=CHUNK)):
        prediction = prediction_of_row(row)
        yield row[0], row[1], row[2], prediction.unfused if row.fused_by else prediction


def ids_at(connection: Connection, positions: Iterable[int]) -> Iterator[str]:
    """In the order of `positions`, without any post that has been removed meanwhile."""
    for chunk in chunks(positions):
        query = select(posts.c.position, posts.c.id).where(posts.c.position.in_(chunk))
        found = dict(connection.execute(query).all())
        yield from (found[x] for x in chunk if x in found)


def count_scored_dev_labels(connection: Connection, version: int) -> int:
    joined = current_labels.join(posts).join(predictions, of_post(version))
    query = select(func.count()).select_from(joined).where(_IS_DEV, _IS_LABELLED)
    return connection.scalar(query) or 0


def count_posts(connection: Connection) -> tuple[int, int]:
    """Those with a label, and those that nobody has annotated."""
    annotated, labelled = connection.execute(
        select(func.count(), func.count(current_labels.c.combination))
    ).one()
    return labelled, (connection.scalar(select(func.count()).select_from(posts)) or 0) - annotated


def request_blind(connection: Connection, dev_labels: int) -> None:
    connection.execute(blind_requests.insert().values(dev_labels=dev_labels))


def dev_labels_requested(connection: Connection) -> int:
    """Until the project has so many, the queue offers blind posts first."""
    query = select(blind_requests.c.dev_labels).order_by(blind_requests.c.id.desc()).limit(1)
    return connection.scalar(query) or 0


def count_open_dev_texts(connection: Connection) -> int:
    return (
        connection.scalar(select(func.count(posts.c.text_key.distinct())).where(_IS_DEV, IS_OPEN))
        or 0
    )


def set_aside_posts(connection: Connection) -> set[str]:
    """The ids of the posts that were annotated and have no label, copies included."""
    return set(connection.scalars(select(current_labels.c.post_id).where(~_IS_LABELLED)))
