"""Labels that were valid until two categories were merged."""

from sqlalchemy import Connection

from labeler.store import labels


def merge_conflicts(connection: Connection) -> dict[str, str]:
    """The cause, for each post that counts as disputed and has no valid label to dispute."""
    disputed = labels.disputed_ids(connection)
    with_sides = labels.standing_labels(connection, disputed)
    said = labels.revisions_of_posts(connection, (x for x in disputed if x not in with_sides))
    return {x.post_id: f"{x.problem} since categories were merged" for x in said if x.problem}
