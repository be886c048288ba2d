"""Record the scheme, name few-shot sets, and date the teachers' cached readings"""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.create_table(
        "schemes",
        sa.Column("id", sa.Integer, nullable=False),
        sa.Column("scheme", sa.JSON, nullable=False),
        sa.Column("after_revision_id", sa.Integer, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_schemes"),
    )
    op.add_column("few_shot_sets", sa.Column("name", sa.Text))
    op.add_column("features", sa.Column("used_at", sa.Integer))
    op.create_index("ix_features_used_at", "features", ["used_at"])
    # Those are the teachers' readings. A picture's digest is longer, and it is never pruned.
    op.execute("UPDATE features SET used_at = 0 WHERE length(digest) = 32")
