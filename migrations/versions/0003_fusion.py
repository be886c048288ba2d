"""Fused predictions, the tuned fusion, and the context that each task shows"""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("predictions", sa.Column("raw_delta", sa.Float(), nullable=True))
    op.add_column("predictions", sa.Column("fused_by", sa.Text(), nullable=True))
    op.execute("UPDATE predictions SET raw_delta = delta")
    op.add_column("studio_tasks", sa.Column("context_digest", sa.Text(), nullable=True))
    op.create_table(
        "fusions",
        sa.Column("model_version", sa.Integer(), nullable=False),
        sa.Column("method", sa.Text(), nullable=False),
        sa.Column("dev_posts", sa.Integer(), nullable=False),
        sa.Column("dev_contexts", sa.Text(), nullable=False),
        sa.Column("calibration", sa.JSON(), nullable=False),
        sa.Column("tuning", sa.JSON(), nullable=False),
        sa.ForeignKeyConstraint(
            ["model_version"], ["models.version"], name=op.f("fk_fusions_model_version")
        ),
        sa.PrimaryKeyConstraint("model_version", name=op.f("pk_fusions")),
    )
    op.create_table(
        "template_choices",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("template", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_template_choices")),
    )
