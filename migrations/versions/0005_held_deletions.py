"""How many deleted annotations are not yet followed"""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.add_column("studio_links", sa.Column("held_deletions", sa.Integer(), nullable=True))
