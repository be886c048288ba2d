"""Record the scheme's names, name few-shot sets, and date the teachers' cached readings"""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.create_table(
        "schemes",
        sa.Column("id", sa.Integer, nullable=False),
        sa.Column("names", sa.JSON, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_schemes"),
    )
    op.add_column("few_shot_sets", sa.Column("name", sa.Text))
    op.add_column("features", sa.Column("stored_at", sa.Integer))
