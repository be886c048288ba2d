"""Imports that can be undone, rulings, near-duplicates, and pictures that move with the project"""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"

_JSON = sa.JSON(none_as_null=True)
_NEW_COLUMNS: dict[str, dict[str, Any]] = {
    "label_revisions": {
        "problem": sa.Text,
        "is_starred": sa.Boolean,
        "round": sa.Text,
        "import_id": sa.Integer,
    },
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
    op.execute("UPDATE studio_tasks SET adopted = (reason IS NULL)")
    op.execute("DELETE FROM features")  # a cache, whose keys have changed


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
        "suggestions",
        sa.Column("post_id", sa.Text, sa.ForeignKey("posts.id"), primary_key=True),
        sa.Column("source", sa.Text, primary_key=True),
        sa.Column("aspects", sa.JSON, nullable=False),
        sa.Column("import_id", sa.Integer),
    )
    op.create_table("removed_posts", sa.Column("key", sa.Text, primary_key=True))
