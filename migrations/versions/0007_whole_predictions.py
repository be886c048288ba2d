"""Fill in what older predictions lack, drop their combination, and add a column for the trend"""

import sqlalchemy as sa
from alembic import op

from labeler.core.outlook import outlook_of, packed
from labeler.core.predictions import PredictedAspect, Prediction

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.drop_column("predictions", "combination")
    op.add_column("models", sa.Column("trend", sa.JSON(none_as_null=True), nullable=True))
    run, tables = op.get_bind().execute, sa.MetaData()
    old = sa.Table("predictions", tables, autoload_with=op.get_bind())
    for row in run(sa.select(old).where(old.c.outlook.is_(None))).all():
        # The first schemas had no confidence, and no probabilities from before fusion.
        aspects = [each + [1.0, None][len(each) - 3 :] for each in row.aspects]
        outlook = packed(outlook_of(Prediction(tuple(PredictedAspect(*x) for x in aspects))))
        this = old.update().filter_by(model_version=row.model_version, post_id=row.post_id)
        run(this.values(aspects=aspects, missed=0.0, outlook=outlook))
