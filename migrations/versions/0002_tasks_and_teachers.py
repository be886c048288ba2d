"""Given spans, cached captions and readings, and the teachers as model 0"""

from datetime import UTC, datetime

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("posts", sa.Column("spans", sa.JSON(none_as_null=True), nullable=True))
    op.create_table(
        "captions",
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("captioner", sa.Text(), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("digest", "captioner", name=op.f("pk_captions")),
    )
    op.create_table(
        "features",
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("encoder", sa.Text(), nullable=False),
        sa.Column("features", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("digest", "encoder", name=op.f("pk_features")),
    )
    op.execute("INSERT INTO features SELECT digest, encoder, features FROM image_features")
    op.drop_table("image_features")

    models = sa.Table("models", sa.MetaData(), autoload_with=op.get_bind())
    op.execute(
        models.insert().values(
            version=0,
            has_weights=False,
            active=False,
            by_loop=False,
            revision_ids=[],
            last_revision_id=0,
            settings={},
            seconds=0,
            created_at=datetime.now(UTC),
        )
    )
