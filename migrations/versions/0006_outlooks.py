"""What each prediction lets the queue expect"""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.add_column("predictions", sa.Column("missed", sa.Float(), nullable=True))
    op.add_column("predictions", sa.Column("outlook", sa.LargeBinary(), nullable=True))
