"""Fill in what older predictions lack, store their outlooks by aspect, and add the models' trend"""

import sqlalchemy as sa
from alembic import op

from labeler.core.outlook import Layout
from labeler.core.predictions import PredictedAspect, Prediction
from labeler.core.scheme import Scheme

revision = "0007"
down_revision = "0006"

_CHUNK = 2000


def upgrade() -> None:
    op.drop_column("predictions", "combination")
    op.add_column("models", sa.Column("trend", sa.JSON(none_as_null=True), nullable=True))
    run = op.get_bind().execute
    old = sa.Table("predictions", sa.MetaData(), autoload_with=op.get_bind())
    key = sa.tuple_(old.c.model_version, old.c.post_id)
    first = sa.select(old).order_by(*key.clauses).limit(_CHUNK)
    update = old.update().filter_by(model_version=sa.bindparam("of"), post_id=sa.bindparam("post"))
    layout = Layout(Scheme())  # the only one that those releases had
    rows = run(first).all()
    while rows:
        changes = []
        for row in rows:
            # The first schemas had no confidence, and no probabilities from before fusion.
            aspects = [each + [1.0, None][len(each) - 3 :] for each in row.aspects]
            whole = Prediction(tuple(PredictedAspect(*x) for x in aspects), row.missed or 0.0)
            new = {"aspects": aspects, "missed": whole.missed, "outlook": layout.outlook_of(whole)}
            changes.append({"of": row.model_version, "post": row.post_id, **new})
        run(update, changes)
        rows = run(first.where(key > (rows[-1].model_version, rows[-1].post_id))).all()
