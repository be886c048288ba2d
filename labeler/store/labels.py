"""Adding labels, and asking about those in force."""

from collections.abc import Iterable, Iterator, Sequence

from sqlalchemy import Connection, func, select

from labeler.core.settling import REVIEW
from labeler.store.database import chunks
from labeler.store.in_force import content_keys, read_twins, settle_posts
from labeler.store.revisions import (
    STAR,
    Revision,
    Status,
    append,
    aspects_from_json,
    history,
    last_revision_id,
    latest,
    standing,
)
from labeler.store.tables import current_labels, label_revisions

__all__ = ["REVIEW", "Revision", "Status", "aspects_from_json", "last_revision_id"]


def add_revisions(connection: Connection, revisions: Sequence[Revision]) -> None:
    """Append revisions, and work out again which is in force for their posts and their twins."""
    append(connection, revisions)
    settle_posts(connection, content_keys(connection, {each.post_id for each in revisions}))


def revisions_of_posts(connection: Connection, post_ids: Iterable[str]) -> list[Revision]:
    """What each source now says about these posts."""
    return [x.revision for said in history(connection, post_ids).values() for x in latest(said)]


def revisions_of_tasks(connection: Connection, tasks: Iterable[str]) -> list[Revision]:
    """What each annotation of these Label Studio tasks said when last seen, oldest first."""
    by_task = history(connection, tasks, by="task")
    return [each.revision for said in by_task.values() for each in latest(said)]


def annotated_post_ids(connection: Connection) -> list[str]:
    """Posts that someone labelled by name, which leaves out most imported labels."""
    post_id = label_revisions.c.post_id
    query = select(post_id).where(label_revisions.c.annotator.is_not(None)).distinct()
    return list(connection.scalars(query.order_by(post_id)))


def standing_labels(connection: Connection, post_ids: Iterable[str]) -> dict[str, list[Revision]]:
    """By post, oldest first: the usable labels that it is settled from."""
    wanted = dict.fromkeys(post_ids)
    found: dict[str, list[Revision] | None] = {}
    for twins in read_twins(connection, content_keys(connection, wanted)):
        by_panel = {
            name: [x.revision for x in standing(said) if x.revision.status is Status.LABEL]
            for name, said in twins.panels.items()
        }
        found |= {each.id: by_panel.get(twins.panel(each.id)) for each in twins.posts}
    return {post_id: given for post_id in wanted if (given := found.get(post_id))}


def ruled_ids(connection: Connection, post_ids: Iterable[str]) -> set[str]:
    """Those whose label in force is the answer to a review, or has a star."""
    query = select(current_labels.c.post_id).join_from(current_labels, label_revisions)
    round_name = label_revisions.c.round
    query = query.where(round_name.startswith(REVIEW) | round_name.startswith(STAR))
    return {
        post_id
        for chunk in chunks(post_ids)
        for post_id in connection.scalars(query.where(current_labels.c.post_id.in_(chunk)))
    }


def origins(connection: Connection, post_ids: Iterable[str]) -> Iterator[str]:
    """Where each of their labels in force came from: `import`, `studio` or `review`."""
    query = select(label_revisions.c.source).join_from(current_labels, label_revisions)
    for chunk in chunks(post_ids):
        for source in connection.scalars(query.where(current_labels.c.post_id.in_(chunk))):
            yield source.partition(":")[0]


def set_aside_ids(connection: Connection, status: Status) -> list[str]:
    """One post stands for all the twins that share the verdict."""
    query = select(label_revisions.c.id, current_labels.c.post_id)
    query = query.join_from(current_labels, label_revisions).where(~current_labels.c.is_copy)
    query = query.where(current_labels.c.combination.is_(None), label_revisions.c.status == status)
    rows = connection.execute(query.order_by(label_revisions.c.id, current_labels.c.post_id))
    return [*dict(rows.all()).values()]


def disputed_ids(connection: Connection) -> list[str]:
    return set_aside_ids(connection, Status.LABEL)


def count_by_combination(connection: Connection) -> dict[str, int]:
    name = current_labels.c.combination
    query = select(name, func.count()).where(name.is_not(None)).group_by(name).order_by(name)
    return dict(connection.execute(query).all())


def count_set_aside(connection: Connection) -> dict[Status, int]:
    """Posts that were annotated but have no usable label. Under LABEL are the disputed ones."""
    query = (
        select(label_revisions.c.status, func.count())
        .join_from(current_labels, label_revisions)
        .where(current_labels.c.combination.is_(None))
        .group_by(label_revisions.c.status)
    )
    return {Status(status): count for status, count in connection.execute(query)}
