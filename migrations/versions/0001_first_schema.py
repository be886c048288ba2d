"""First schema"""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "few_shot_sets",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("quotas", sa.JSON(), nullable=False),
        sa.Column("seed", sa.Integer(), nullable=False),
        sa.Column("with_dev", sa.Boolean(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_few_shot_sets")),
    )
    op.create_table(
        "image_features",
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("encoder", sa.Text(), nullable=False),
        sa.Column("features", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("digest", "encoder", name=op.f("pk_image_features")),
    )
    op.create_table(
        "studio_links",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("active", sa.Boolean(), nullable=False),
        sa.Column("url", sa.Text(), nullable=False),
        sa.Column("project_id", sa.Integer(), nullable=False),
        sa.Column("project_created_at", sa.Text(), nullable=False),
        sa.Column("private", sa.Boolean(), nullable=False),
        sa.Column("label_names", sa.JSON(), nullable=False),
        sa.Column("pulled_until", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_studio_links")),
    )
    op.create_table(
        "text_groups",
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("held_out", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("key", name=op.f("pk_text_groups")),
    )
    op.create_table(
        "models",
        sa.Column("version", sa.Integer(), nullable=False),
        sa.Column("has_weights", sa.Boolean(), nullable=False),
        sa.Column("active", sa.Boolean(), nullable=False),
        sa.Column("by_loop", sa.Boolean(), nullable=False),
        sa.Column("set_id", sa.Integer(), nullable=True),
        sa.Column("revision_ids", sa.JSON(), nullable=False),
        sa.Column("last_revision_id", sa.Integer(), nullable=False),
        sa.Column("settings", sa.JSON(), nullable=False),
        sa.Column("dev_scores", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("seconds", sa.Float(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(["set_id"], ["few_shot_sets.id"], name=op.f("fk_models_set_id")),
        sa.PrimaryKeyConstraint("version", name=op.f("pk_models")),
    )
    op.create_table(
        "posts",
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("image", sa.Text(), nullable=True),
        sa.Column("picture_path", sa.Text(), nullable=True),
        sa.Column("caption", sa.Text(), nullable=True),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("content_key", sa.Text(), nullable=False),
        sa.Column("text_key", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["text_key"], ["text_groups.key"], name=op.f("fk_posts_text_key")),
        sa.PrimaryKeyConstraint("position", name=op.f("pk_posts")),
        sa.UniqueConstraint("id", name=op.f("uq_posts_id")),
    )
    with op.batch_alter_table("posts", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_posts_content_key"), ["content_key"], unique=False)

    op.create_table(
        "contexts",
        sa.Column("post_id", sa.Text(), nullable=False),
        sa.Column("generator", sa.Text(), nullable=False),
        sa.Column("template", sa.Text(), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(["post_id"], ["posts.id"], name=op.f("fk_contexts_post_id")),
        sa.PrimaryKeyConstraint("post_id", "generator", "template", name=op.f("pk_contexts")),
    )
    op.create_table(
        "few_shot_members",
        sa.Column("set_id", sa.Integer(), nullable=False),
        sa.Column("post_id", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["post_id"], ["posts.id"], name=op.f("fk_few_shot_members_post_id")
        ),
        sa.ForeignKeyConstraint(
            ["set_id"], ["few_shot_sets.id"], name=op.f("fk_few_shot_members_set_id")
        ),
        sa.PrimaryKeyConstraint("set_id", "post_id", name=op.f("pk_few_shot_members")),
    )
    op.create_table(
        "label_revisions",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("post_id", sa.Text(), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("task", sa.Text(), nullable=True),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("aspects", sa.JSON(), nullable=False),
        sa.Column("annotator", sa.Text(), nullable=True),
        sa.Column("labelled_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("seconds_spent", sa.Float(), nullable=True),
        sa.Column("submitted", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("shown", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(["post_id"], ["posts.id"], name=op.f("fk_label_revisions_post_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_label_revisions")),
    )
    with op.batch_alter_table("label_revisions", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_label_revisions_post_id"), ["post_id"], unique=False)
        batch_op.create_index(batch_op.f("ix_label_revisions_task"), ["task"], unique=False)

    op.create_table(
        "predictions",
        sa.Column("model_version", sa.Integer(), nullable=False),
        sa.Column("post_id", sa.Text(), nullable=False),
        sa.Column("aspects", sa.JSON(), nullable=False),
        sa.Column("delta", sa.Float(), nullable=True),
        sa.Column("combination", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["model_version"], ["models.version"], name=op.f("fk_predictions_model_version")
        ),
        sa.ForeignKeyConstraint(["post_id"], ["posts.id"], name=op.f("fk_predictions_post_id")),
        sa.PrimaryKeyConstraint("model_version", "post_id", name=op.f("pk_predictions")),
    )
    with op.batch_alter_table("predictions", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_predictions_post_id"), ["post_id"], unique=False)

    op.create_table(
        "rankings",
        sa.Column("link_id", sa.Integer(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("model_version", sa.Integer(), nullable=True),
        sa.Column("post_ids", sa.JSON(), nullable=False),
        sa.ForeignKeyConstraint(["link_id"], ["studio_links.id"], name=op.f("fk_rankings_link_id")),
        sa.ForeignKeyConstraint(
            ["model_version"], ["models.version"], name=op.f("fk_rankings_model_version")
        ),
        sa.PrimaryKeyConstraint("link_id", name=op.f("pk_rankings")),
    )
    op.create_table(
        "studio_tasks",
        sa.Column("link_id", sa.Integer(), nullable=False),
        sa.Column("task_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("post_id", sa.Text(), nullable=True),
        sa.Column("reason", sa.Text(), nullable=True),
        sa.Column("annotations", sa.Integer(), nullable=False),
        sa.Column("skips", sa.Integer(), nullable=False),
        sa.ForeignKeyConstraint(
            ["link_id"], ["studio_links.id"], name=op.f("fk_studio_tasks_link_id")
        ),
        sa.ForeignKeyConstraint(["post_id"], ["posts.id"], name=op.f("fk_studio_tasks_post_id")),
        sa.PrimaryKeyConstraint("link_id", "task_id", name=op.f("pk_studio_tasks")),
    )
    with op.batch_alter_table("studio_tasks", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_studio_tasks_post_id"), ["post_id"], unique=False)

    op.create_table(
        "current_labels",
        sa.Column("post_id", sa.Text(), nullable=False),
        sa.Column("revision_id", sa.Integer(), nullable=False),
        sa.Column("combination", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(["post_id"], ["posts.id"], name=op.f("fk_current_labels_post_id")),
        sa.ForeignKeyConstraint(
            ["revision_id"], ["label_revisions.id"], name=op.f("fk_current_labels_revision_id")
        ),
        sa.PrimaryKeyConstraint("post_id", name=op.f("pk_current_labels")),
    )
