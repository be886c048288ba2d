"""The one rule for what a post may be used for.

A post has the role that it was given. But a train post whose text, or a near-duplicate of it, was
ever given as dev or test is held out too: it is not trained on, gets no suggestion, and reads as
dev or test. Only posts that were given the role dev measure a model.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from sqlalchemy import ColumnElement, Connection, bindparam, case, exists, func, select

from labeler.core.posts import Role, default_role, text_key
from labeler.store.database import chunks
from labeler.store.tables import label_revisions, posts, text_groups, undone_labels

_HELD_AS = func.coalesce(text_groups.c.given_as, text_groups.c.near)
_OWN_GROUP = text_groups.c.key == posts.c.text_key
_LARGE_FAMILY = 10

IS_TRAINABLE = (posts.c.role == Role.TRAIN) & ~(
    exists().where(_OWN_GROUP, _HELD_AS.is_not(None)).correlate(posts)
)
_HELD_KEYS = select(text_groups.c.key).where(_HELD_AS.is_not(None)).correlate(None)
IS_HELD_BACK = (posts.c.role == Role.TRAIN) & posts.c.text_key.in_(_HELD_KEYS)
USED_AS = case(
    (
        posts.c.role == Role.TRAIN,
        select(func.coalesce(_HELD_AS, posts.c.role))
        .where(_OWN_GROUP)
        .correlate(posts)
        .scalar_subquery(),
    ),
    else_=posts.c.role,
)


def serves_as(role: Role) -> ColumnElement[bool]:
    """The posts that can be trained on, or can measure."""
    return IS_TRAINABLE if role is Role.TRAIN else posts.c.role == role


def held_out(connection: Connection, texts: Sequence[str]) -> list[bool]:
    """Whether each text must get no suggestion. A new one must not if it would become dev."""
    keys = [*map(text_key, texts)]
    query = select(text_groups.c.key, _HELD_AS.is_not(None))
    found = (connection.execute(query.where(text_groups.c.key.in_(x))) for x in chunks(keys))
    is_held = {key: bool(held) for rows in found for key, held in rows}
    if new := {key: text for key, text in zip(keys, texts, strict=True) if key not in is_held}:
        from labeler.core.near_duplicates import resemble

        given = select(text_groups.c.sketch).where(text_groups.c.given_as.is_not(None))
        near = resemble([*new.values()], set(), [*filter(None, connection.scalars(given))])
        is_held |= {x: y or default_role(x) is Role.DEV for x, y in zip(new, near, strict=True)}
    return [is_held[key] for key in keys]


def learnt_from(
    connection: Connection, revision_ids: Iterable[int], texts: Sequence[str]
) -> list[bool]:
    """Whether each text, or a near-duplicate, had one of these labels, even one since undone."""
    from labeler.core.near_duplicates import resemble

    stored = select(text_groups.c.key, text_groups.c.sketch).select_from(
        label_revisions.join(posts).join(text_groups)
    )
    undone = select(undone_labels.c.text_key, undone_labels.c.sketch)
    known = {
        key: sketch
        for chunk in chunks(revision_ids)
        for query, column in ((stored, label_revisions.c.id), (undone, undone_labels.c.id))
        for key, sketch in connection.execute(query.where(column.in_(chunk)))
    }
    return resemble(texts, {*known}, [*filter(None, known.values())])


def place_new_texts(connection: Connection, new: Mapping[str, bool], import_id: int | None) -> None:
    """Give each new text the role of an earlier near-duplicate, so that they stay on one side.

    `new` has the keys in the order that they came, and says for each whether it was given no role.
    """
    if not any(new.values()):
        return
    from labeler.core.near_duplicates import earlier_matches

    query = select(text_groups.c.key, text_groups.c.role, text_groups.c.sketch)
    rows = {
        row[0]: row for row in connection.execute(query.where(text_groups.c.sketch.is_not(None)))
    }
    added = [rows.pop(key) for key in new if key in rows]
    ordered = [*rows.values(), *added]
    parents = earlier_matches([row[2] for row in ordered], len(rows))
    founder: dict[int, int] = {}
    for index in sorted(parents):
        if new[ordered[index][0]]:
            founder[index] = founder.get(parents[index], parents[index])
    roles = {first: ordered[first][1] for first in founder.values()}
    for first, size in Counter(founder.values()).items():
        # Were a tenth of all posts copies of one, they would swamp the dev set.
        if new.get(ordered[first][0]) and size > max(_LARGE_FAMILY, len(ordered) / 10):
            roles[first], founder[first] = Role.TRAIN, first
    moves = [(ordered[x][0], roles[y]) for x, y in founder.items() if roles[y] != ordered[x][1]]
    _move(connection, moves, import_id)


def _move(connection: Connection, moves: list[tuple[str, str]], import_id: int | None) -> None:
    for role in Role:
        held = {"given_as": role, "given_by": import_id}
        columns = dict.fromkeys(held) if role is Role.TRAIN else held
        for keys in chunks(key for key, to in moves if to == role):
            groups = text_groups.update().where(text_groups.c.key.in_(keys))
            connection.execute(groups.values(role=role, **columns))
            connection.execute(posts.update().where(posts.c.text_key.in_(keys)).values(role=role))


def hold_out_near_duplicates(connection: Connection) -> None:
    from labeler.core.near_duplicates import matches

    long = select(text_groups.c.sketch).where(text_groups.c.sketch.is_not(None))
    given = long.add_columns(text_groups.c.given_as).where(text_groups.c.given_as.is_not(None))
    if not (held := connection.execute(given).all()):
        return
    free = connection.execute(long.add_columns(text_groups.c.key).where(_HELD_AS.is_(None))).all()
    found = matches([row[0] for row in free], [row[0] for row in held])
    if rows := [{"text": free[x].key, "near": held[y].given_as} for x, y in found.items()]:
        connection.execute(text_groups.update().where(text_groups.c.key == bindparam("text")), rows)


def take_back(connection: Connection, import_id: int) -> None:
    """Free the texts that only this import held out. Its posts are gone already."""
    other = select(func.max(posts.c.role)).where(_OWN_GROUP, posts.c.role != Role.TRAIN)
    given = text_groups.update().filter_by(given_by=import_id)
    connection.execute(given.values(given_as=other.scalar_subquery(), given_by=None))
    connection.execute(
        text_groups.update().where(text_groups.c.near.is_not(None)).values(near=None)
    )
    hold_out_near_duplicates(connection)
