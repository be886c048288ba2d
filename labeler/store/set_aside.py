"""The posts and labels that are stored but not used."""

from collections.abc import Iterator

from sqlalchemy import Connection, func, select

from labeler.store.in_force import read_twins
from labeler.store.revisions import Revision, Status, StoredRevision, history, latest
from labeler.store.roles import IS_HELD_BACK
from labeler.store.tables import label_revisions, posts


def invalid_revisions(connection: Connection) -> Iterator[Revision]:
    """Those that neither their annotator nor a ruling has made good since."""
    query = select(label_revisions.c.post_id).filter_by(status=Status.INVALID).distinct()
    for said in history(connection, sorted(connection.scalars(query))).values():
        now = latest(said)
        for place, each in enumerate(now):
            is_invalid = each.revision.status is Status.INVALID
            if is_invalid and not any(_makes_good(later, each) for later in now[place + 1 :]):
                yield each.revision


def _makes_good(later: StoredRevision, invalid: StoredRevision) -> bool:
    is_valid = later.revision.status in (Status.LABEL, Status.UNUSABLE)
    is_newer = later.import_id is None or later.import_id != invalid.import_id
    is_entitled = later.round or later.revision.annotator == invalid.revision.annotator
    return bool(is_valid and is_newer and is_entitled)


def outvoted_revisions(connection: Connection) -> Iterator[Revision]:
    key = posts.c.content_key
    query = select(key).join(label_revisions).group_by(key).having(func.count() > 1)
    keys = connection.scalars(query.order_by(func.min(posts.c.position))).all()
    return (each.revision for twins in read_twins(connection, keys) for each in twins.outvoted())


def held_back_ids(connection: Connection) -> list[str]:
    return [*connection.scalars(select(posts.c.id).where(IS_HELD_BACK).order_by(posts.c.position))]
