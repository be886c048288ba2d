"""Imports that can be undone, rulings, near-duplicates, and pictures that move with the project"""

import re
from collections import defaultdict
from typing import Any

import sqlalchemy as sa
from alembic import op

from labeler.core.near_duplicates import matches, sketches
from labeler.core.posts import plain_words, words_key

revision = "0008"
down_revision = "0007"

_JSON = sa.JSON(none_as_null=True)
_KEPT_PICTURE = re.compile(r"[/\\]pictures[/\\]((?:embedded|link)-[0-9a-f]+)$")
_PAGE = 5000
_NEW_COLUMNS: dict[str, dict[str, Any]] = {
    "label_revisions": {
        "problem": sa.Text,
        "is_starred": sa.Boolean,
        "round": sa.Text,
        "import_id": sa.Integer,
    },
    "posts": {"shares_label": sa.Boolean, "import_id": sa.Integer},
    "text_groups": {
        "given_as": sa.Text,
        "given_by": sa.Integer,
        "near": sa.Text,
        "sketch": sa.LargeBinary,
    },
    "current_labels": {"aspects": _JSON, "is_copy": sa.Boolean},
    "few_shot_sets": {"derived_at": sa.Integer},
    "predictions": {"taught_by": sa.Text},
    "rankings": {"shown": _JSON},
    "studio_tasks": {
        "notes": _JSON,
        "is_skipped": sa.Boolean,
        "problem": sa.Text,
        "adopted": sa.Boolean,
        "removed_text": sa.Text,
    },
}


def upgrade() -> None:
    for table, columns in _NEW_COLUMNS.items():
        for name, kind in columns.items():
            op.add_column(table, sa.Column(name, kind))
    _create_tables()
    op.create_index("ix_posts_text_key", "posts", ["text_key"])
    op.execute("UPDATE studio_tasks SET adopted = (reason IS NULL)")
    op.execute("UPDATE posts SET shares_label = (id = content_key)")
    op.execute("DELETE FROM features WHERE length(digest) < 64")  # texts' keys have changed
    op.execute("UPDATE models SET trend = NULL")  # it compared scores on different dev posts
    _mark_rulings()
    tables = sa.MetaData()
    posts, groups = (
        sa.Table(x, tables, autoload_with=op.get_bind()) for x in ("posts", "text_groups")
    )
    _regroup_texts(posts, groups)
    _hold_out_near_duplicates(groups)
    op.drop_column("text_groups", "held_out")
    _make_paths_relative(posts)


def _mark_rulings() -> None:
    """No label in force changes. An annotator's that had replaced an imported one is a ruling."""
    op.execute(
        "UPDATE label_revisions SET round = CASE"
        " WHEN source LIKE 'review%' THEN 'review:' || COALESCE(task, source)"
        " WHEN annotator IS NULL AND status = 'label' THEN 'old:' || CAST(id AS TEXT) END"
        " WHERE status IN ('label', 'unusable')"
    )
    op.execute(
        "UPDATE label_revisions SET round = 'old:' || CAST(id AS TEXT) WHERE round IS NULL"
        " AND id IN (SELECT revision_id FROM current_labels WHERE combination IS NOT NULL)"
        " AND post_id IN (SELECT post_id FROM label_revisions WHERE round LIKE 'old:%')"
    )
    op.execute(
        "UPDATE current_labels SET is_copy = FALSE, aspects = (SELECT aspects FROM label_revisions"
        " WHERE id = revision_id AND combination IS NOT NULL)"
    )


def _regroup_texts(posts: sa.Table, groups: sa.Table) -> None:
    """Emoji and vowel signs now count, so some groups split. Every post keeps its role."""
    run = op.get_bind().execute
    with_own = sa.select(posts.c.text_key).where(posts.c.role != "train")
    # These were held out by a row that came again as dev or test, which left no other trace.
    came_again = set(run(sa.select(groups.c.key).where(groups.c.held_out)).scalars())
    came_again -= set(run(with_own).scalars())
    unused = set(run(sa.select(groups.c.key)).scalars())
    seen: set[str] = set()
    given_as: dict[str, str] = {}
    page = sa.select(posts.c.position, posts.c.text, posts.c.role, posts.c.text_key)
    page, last = page.order_by(posts.c.position).limit(_PAGE), 0
    while rows := run(page.where(posts.c.position > last)).all():
        last, firsts, moved = rows[-1].position, {}, []
        for position, text, role, old_key in rows:
            key = words_key(words := plain_words(text))
            if key not in seen:
                seen.add(key)
                firsts[key] = role, words
            if role != "train" or old_key in came_again:
                given_as.setdefault(key, "test" if role == "train" else role)
            if key != old_key:
                moved.append({"which": position, "text_key": key})
        if new := [
            {"key": x, "role": firsts[x][0], "held_out": False} for x in firsts.keys() - unused
        ]:
            run(groups.insert(), new)
        unused -= firsts.keys()
        made = sketches(words for _, words in firsts.values())
        pairs = zip(firsts.items(), made, strict=True)
        _update(groups.c.key, [{"which": x, "role": y[0], "sketch": z} for (x, y), z in pairs])
        _update(posts.c.position, moved)
    _update(groups.c.key, [{"which": key, "given_as": role} for key, role in given_as.items()])
    if unused:
        delete = groups.delete().where(groups.c.key == sa.bindparam("which"))
        run(delete, [{"which": key} for key in unused])


def _hold_out_near_duplicates(groups: sa.Table) -> None:
    query = sa.select(groups.c.key, groups.c.given_as, groups.c.sketch)
    sides = defaultdict(list)
    for row in op.get_bind().execute(query.where(groups.c.sketch.is_not(None))):
        sides[bool(row.given_as)].append(row)
    free, held = sides[False], sides[True]
    found = matches([x.sketch for x in free], [x.sketch for x in held])
    _update(
        groups.c.key, [{"which": free[x].key, "near": held[y].given_as} for x, y in found.items()]
    )


def _make_paths_relative(posts: sa.Table) -> None:
    """Pictures that labeler kept are known by their names, even if the project has since moved."""
    connection = op.get_bind()
    folder = connection.get_execution_options().get("folder_prefix", "")
    query = sa.select(posts.c.position, posts.c.picture_path)
    rows = []
    for position, path in connection.execute(query.where(posts.c.picture_path.is_not(None))):
        kept = _KEPT_PICTURE.search(path)
        if (relative := f"pictures/{kept[1]}" if kept else path.removeprefix(folder)) != path:
            rows.append({"which": position, "picture_path": relative})
    _update(posts.c.position, rows)


def _update(key: sa.Column[Any], rows: list[dict[str, Any]]) -> None:
    if rows:
        op.get_bind().execute(key.table.update().where(key == sa.bindparam("which")), rows)


def _create_tables() -> None:
    op.create_table(
        "imports",
        sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("files", sa.JSON, nullable=False),
        sa.Column("outcomes", sa.JSON, nullable=False),
        sa.Column("labels", sa.Integer, nullable=False),
        sa.Column("is_undone", sa.Boolean, nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
    )
    op.create_table(
        "import_matches",
        sa.Column("post_id", sa.Text, sa.ForeignKey("posts.id"), primary_key=True),
        sa.Column("import_id", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("before", _JSON),
    )
    op.create_table(
        "skipped_rows",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("import_id", sa.Integer, nullable=False),
        *(
            sa.Column(x, sa.Text, nullable=False)
            for x in ("file", "place", "outcome", "cause", "remedy")
        ),
    )
    op.create_table(
        "undone_labels",
        sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("text_key", sa.Text),
        sa.Column("sketch", sa.LargeBinary),
    )
    op.create_table(
        "task_changes",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("task", sa.Text, nullable=False),
        sa.Column("after_revision_id", sa.Integer, nullable=False),
    )
    op.create_table(
        "suggestions",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("text_digest", sa.Text, nullable=False, index=True),
        sa.Column("source", sa.Text, nullable=False),
        sa.Column("aspects", _JSON),
        sa.Column("import_id", sa.Integer),
        *(
            sa.Column(x, sa.Integer)
            for x in ("examples", "input_tokens", "output_tokens", "dropped")
        ),
    )
    op.create_table(
        "dev_answers",
        sa.Column("model_version", sa.Integer, sa.ForeignKey("models.version"), primary_key=True),
        sa.Column("answers", sa.JSON, nullable=False),
    )
    op.create_table(
        "blind_requests",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("dev_labels", sa.Integer, nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
    )
    op.create_table("removed_posts", sa.Column("key", sa.Text, primary_key=True))
