"""The scheme that the stored labels, predictions and serving model are in step with."""

from dataclasses import asdict

from sqlalchemy import Connection, select

from labeler.core.errors import LabelerError
from labeler.core.scheme import Scheme
from labeler.store import models
from labeler.store.database import chunks, task_of
from labeler.store.in_force import content_keys, settle_posts
from labeler.store.revisions import history, last_revision_id, standing
from labeler.store.tables import fusions, label_revisions, predictions, schemes


class SchemeChangedError(LabelerError):
    pass


def recorded_scheme(connection: Connection) -> Scheme:
    stored = connection.scalar(select(schemes.c.scheme).order_by(schemes.c.id.desc()).limit(1))
    if stored is None:
        return Scheme()
    return Scheme(**stored | {"categories": tuple(stored["categories"])})


def check_in_step(connection: Connection) -> None:
    """A command that began under an earlier scheme must not store what it worked out."""
    if recorded_scheme(connection) != task_of(connection).scheme:
        raise SchemeChangedError("The scheme has changed since this command began. Run it again.")


def follow_scheme(connection: Connection) -> None:
    """Bring all that is derived into step with the connection's scheme.

    Revisions keep the names that they were made with, so every change can be taken back.
    """
    old, new = recorded_scheme(connection), task_of(connection).scheme
    if old == new:
        return
    names, before = (*new.labels, *new.categories), (*old.labels, *old.categories)
    is_renamed = old.renamed != new.renamed
    if is_renamed or {*before} - {*names} or {*old.labels} - {*new.labels}:
        labelled = connection.scalars(select(label_revisions.c.post_id).distinct()).all()
        for chunk in chunks(labelled, 20_000):
            _check_none_is_lost(connection, chunk, new)
            if is_renamed:
                settle_posts(connection, content_keys(connection, chunk))
    stale = predictions.delete()
    if before == names:  # only the teachers read descriptions and the guideline
        stale = stale.where(predictions.c.model_version == models.TEACHERS)
    connection.execute(stale)
    connection.execute(fusions.delete())
    if not old.covers(new):
        models.start_serving(connection, models.TEACHERS)
    connection.execute(
        schemes.insert().values(scheme=asdict(new), after_revision_id=last_revision_id(connection))
    )


def _check_none_is_lost(connection: Connection, post_ids: list[str], scheme: Scheme) -> None:
    """An outvoted label counts too, since it may yet come into force."""
    for post_id, said in history(connection, post_ids).items():
        aspects = [x for each in standing(said) for x in each.revision.aspects]
        unknown = {x.sentiment for x in aspects} - {*scheme.labels}
        unknown |= {x.category for x in aspects} - {*scheme.categories}
        if name := min(filter(None, unknown), default=None):
            raise LabelerError(
                f"{str(name)!r} is in use, as in post {post_id}, so the scheme must keep it. "
                "If you took it out of labeler.toml, put it back. "
                "`labeler scheme rename` and `labeler scheme merge` give its labels another name."
            )
