"""The serving model's predictions, and those that labelled posts had at the time."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, Select, case, exists, false, func, select, true

from labeler.core.outlook import Layout
from labeler.core.posts import digest
from labeler.core.predictions import PredictedAspect, Prediction
from labeler.core.scheme import as_label
from labeler.store.database import CHUNK, chunks, task_of, upsert
from labeler.store.models import TEACHERS
from labeler.store.roles import IS_TRAINABLE
from labeler.store.tables import current_labels, posts, predictions

IS_OPEN = ~exists().where(current_labels.c.post_id == posts.c.id)


def of_post(version: int | None) -> ColumnElement[bool]:
    if version is None:
        return false()
    return (predictions.c.post_id == posts.c.id) & (predictions.c.model_version == version)


# Dev and test posts are served blind, so nothing would use their predictions.
_GETS_SUGGESTIONS = IS_OPEN & IS_TRAINABLE


def _needs_score(version: int) -> ColumnElement[bool]:
    return _GETS_SUGGESTIONS & ~exists().where(of_post(version))


def random_order(seed: int) -> list[ColumnElement[Any]]:
    """By the texts' hashes, from one that the seed picks. Among retweets, train comes last."""
    key = posts.c.text_key
    return [key < (digest(seed) if seed else ""), key, posts.c.role, posts.c.position]


def unscored_post_ids(
    connection: Connection, version: int, seed: int, limit: int | None = None
) -> list[str]:
    """In random order, so that a partly scored pool is a fair sample of the whole."""
    query = select(posts.c.id).where(_needs_score(version)).order_by(*random_order(seed))
    return list(connection.scalars(query.limit(limit)))


def stage_of(taught_by: str) -> str:
    """The part that changes only when the teachers have learnt much more."""
    return taught_by.partition(" ")[0]


def _taught_by() -> Select[str, str | None]:
    # A prediction from before the teachers learnt from labels has no `taught_by`.
    had = case((predictions.c.post_id.is_not(None), func.coalesce(predictions.c.taught_by, "")))
    query = select(posts.c.id, had).outerjoin_from(posts, predictions, of_post(TEACHERS))
    return query.where(_GETS_SUGGESTIONS)


def taught_by_of(connection: Connection, post_ids: Sequence[str]) -> dict[str, str | None]:
    """For those that get suggestions, in order: `taught_by` of the teachers' one, or None."""
    found = {
        post_id: had
        for chunk in chunks(post_ids)
        for post_id, had in connection.execute(_taught_by().where(posts.c.id.in_(chunk)))
    }
    return {post_id: found[post_id] for post_id in post_ids if post_id in found}


def taught_by_in_sample(connection: Connection, seed: int, size: int) -> dict[str, str | None]:
    """Like `taught_by_of`, for the first posts in random order."""
    return dict(connection.execute(_taught_by().order_by(*random_order(seed)).limit(size)).all())


def count_unscored(connection: Connection, version: int) -> int:
    query = select(func.count()).select_from(posts).where(_needs_score(version))
    return connection.scalar(query) or 0


def count_scored(connection: Connection, version: int) -> int:
    """Among the posts that are still to be labelled."""
    query = select(func.count()).join_from(predictions, posts, of_post(version)).where(IS_OPEN)
    return connection.scalar(query) or 0


def forget_predictions(connection: Connection, ids: Iterable[str], *, fused: bool = False) -> None:
    delete = predictions.delete().where(predictions.c.fused_by.is_not(None) if fused else true())
    for chunk in chunks(ids):
        connection.execute(delete.where(predictions.c.post_id.in_(chunk)))


def save_predictions(
    connection: Connection,
    version: int,
    by_post: Mapping[str, Prediction],
    fused_by: str | None = None,
    taught_by: str | None = None,
) -> None:
    """Without `taught_by`, as when a prediction is fused, a row keeps the one that it has."""
    taught = {"taught_by": taught_by} if taught_by else {}
    layout = Layout(task_of(connection).scheme)
    rows = [
        {
            "model_version": version,
            "post_id": post_id,
            "aspects": [
                (
                    *x.span,
                    x.probabilities,
                    x.confidence,
                    x.raw_probabilities,
                    *filter(None, [x.categories]),
                )
                for x in prediction.aspects
            ],
            "delta": prediction.delta,
            "raw_delta": prediction.unfused.delta,
            "fused_by": fused_by,
            "missed": prediction.missed,
            "outlook": layout.outlook_of(prediction),
            **taught,
        }
        for post_id, prediction in by_post.items()
    ]
    upsert(connection, predictions, rows)


def stored_predictions(
    connection: Connection, version: int, post_ids: Iterable[str], taught_by: str | None = None
) -> dict[str, Prediction]:
    query = select(predictions).where(predictions.c.model_version == version)
    query = query.where(predictions.c.taught_by == taught_by) if taught_by else query
    return {
        row.post_id: prediction_of_row(row)
        for chunk in chunks(post_ids)
        for row in connection.execute(query.where(predictions.c.post_id.in_(chunk)))
    }


def prediction_of_row(row: Any) -> Prediction:
    return Prediction(tuple(_aspect(*x) for x in row.aspects), row.missed)


def _aspect(
    start: int,
    end: int,
    chances: Mapping[str, float],
    confidence: float,
    raw: Mapping[str, float] | None,
    categories: Mapping[str, float] | None = None,
) -> PredictedAspect:
    fused, own = ({as_label(x): p for x, p in each.items()} for each in (chances, raw or {}))
    return PredictedAspect(start, end, fused, confidence, own or None, categories or {})


def _open_predicted(version: int) -> Select[str]:
    return select(posts.c.id).join_from(predictions, posts, of_post(version)).where(IS_OPEN)


def hard_ids(
    connection: Connection, version: int, alpha: float, among: Sequence[str] | None = None
) -> list[str]:
    """Unlabelled posts that are hard before fusion: in the order of `among`, or hardest first."""
    query = _open_predicted(version).where(predictions.c.raw_delta <= alpha)
    if among is None:
        return list(connection.scalars(query.order_by(predictions.c.raw_delta, posts.c.id)))
    hard = {
        x for part in chunks(among) for x in connection.scalars(query.where(posts.c.id.in_(part)))
    }
    return [post_id for post_id in among if post_id in hard]


def hardest_ids(connection: Connection, version: int, most: int) -> list[str]:
    query = _open_predicted(version).where(predictions.c.delta.is_not(None))
    return list(connection.scalars(query.order_by(predictions.c.delta, posts.c.id).limit(most)))


def open_deltas(connection: Connection, version: int) -> Iterator[float]:
    query = _open_predicted(version).with_only_columns(predictions.c.delta)
    query = query.where(predictions.c.delta.is_not(None)).execution_options(yield_per=CHUNK)
    yield from connection.scalars(query)


def open_post_ids(connection: Connection, post_ids: Iterable[str]) -> set[str]:
    """Those of the posts that nobody has annotated."""
    return {
        post_id
        for chunk in chunks(post_ids)
        for post_id in connection.scalars(select(posts.c.id).where(IS_OPEN, posts.c.id.in_(chunk)))
    }
