"""Record the scheme, and name few-shot sets"""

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
