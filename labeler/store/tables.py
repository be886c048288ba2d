"""The schema as the queries see it. Only the migrations create it."""

from datetime import UTC, datetime

from sqlalchemy import (
    JSON,
    Boolean,
    Column,
    DateTime,
    Float,
    ForeignKey,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
)

metadata = MetaData(
    naming_convention={
        "ix": "ix_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "pk": "pk_%(table_name)s",
    }
)


def _created_at() -> Column[datetime]:
    return Column(
        "created_at", DateTime(timezone=True), nullable=False, default=lambda: datetime.now(UTC)
    )


imports = Table(
    "imports",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),  # its number, from 1
    Column("files", JSON, nullable=False),
    Column("outcomes", JSON, nullable=False),
    Column("labels", Integer, nullable=False),
    Column("is_undone", Boolean, nullable=False),
    _created_at(),
)

# One row for a text and all its retweets.
text_groups = Table(
    "text_groups",
    metadata,
    Column("key", Text, primary_key=True),
    Column("role", Text, nullable=False),  # its first post's, which later ones take by default
    Column("given_as", Text),  # dev or test, if any row gave it that role
    Column("given_by", Integer),  # that row's import
    Column("near", Text),  # dev or test, if a near-duplicate of it was given that role
    Column("sketch", LargeBinary),  # see core/near_duplicates.py
)

posts = Table(
    "posts",
    metadata,
    Column("position", Integer, primary_key=True),  # import order
    Column("id", Text, nullable=False, unique=True),
    Column("text", Text, nullable=False),
    Column("image", Text),
    Column("picture_path", Text),  # relative, if it is inside the project
    Column("caption", Text),
    Column("role", Text, nullable=False),
    Column("content_key", Text, nullable=False, index=True),
    Column("text_key", Text, ForeignKey("text_groups.key"), nullable=False, index=True),
    Column("spans", JSON(none_as_null=True)),  # MASC's given aspects: [[start, end], ...]
    Column("extra", JSON(none_as_null=True)),  # the other columns of its file
    Column("shares_label", Boolean),  # it had no id, so it is settled with its twins
    Column("import_id", Integer),  # the import that added it
)

# The older posts that an import's rows stood for.
import_matches = Table(
    "import_matches",
    metadata,
    Column("post_id", Text, ForeignKey("posts.id"), primary_key=True),
    Column("import_id", Integer, primary_key=True, autoincrement=False),
    Column("before", JSON(none_as_null=True)),  # the post's columns, if the import changed them
)

# Rows that gave no post.
skipped_rows = Table(
    "skipped_rows",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("import_id", Integer, nullable=False),
    Column("file", Text, nullable=False),
    Column("place", Text, nullable=False),
    Column("outcome", Text, nullable=False),
    Column("cause", Text, nullable=False),
    Column("remedy", Text, nullable=False),
)

# Append-only. Of the rows with one post and `source`, the last says what that source says now.
label_revisions = Table(
    "label_revisions",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("post_id", Text, ForeignKey("posts.id"), nullable=False, index=True),
    Column("source", Text, nullable=False),
    Column("task", Text, index=True),  # the Label Studio task, as "link id:task id"
    Column("status", Text, nullable=False),
    Column("aspects", JSON, nullable=False),  # [[start, end, label, category if any], ...]
    Column("annotator", Text),
    Column("labelled_at", DateTime(timezone=True)),
    Column("seconds_spent", Float),
    Column("submitted", JSON(none_as_null=True)),  # Label Studio's result, unchanged
    Column("shown", JSON(none_as_null=True)),  # the pre-annotation, with its version
    _created_at(),
    Column("problem", Text),  # why it is no valid label
    Column("is_starred", Boolean),  # Label Studio's ground truth
    Column("round", Text),  # of a ruling: see core/settling.py
    Column("import_id", Integer),
)

# Other models' answers, by text. They are never labels.
suggestions = Table(
    "suggestions",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("text_digest", Text, nullable=False, index=True),
    Column("source", Text, nullable=False),
    Column("aspects", JSON(none_as_null=True)),  # offsets and labels, with no text
    Column("import_id", Integer),
    Column("examples", Integer),
    Column("input_tokens", Integer),
    Column("output_tokens", Integer),
    Column("dropped", Integer),
)

# The revision in force for each post. It is derived from label_revisions.
current_labels = Table(
    "current_labels",
    metadata,
    Column("post_id", Text, ForeignKey("posts.id"), primary_key=True),
    Column("revision_id", Integer, ForeignKey("label_revisions.id"), nullable=False),
    Column("combination", Text),  # null if the revision is no usable label, or is disputed
    Column("aspects", JSON(none_as_null=True)),  # the label, which in MASC may join several
    Column("is_copy", Boolean),  # a twin with the same role has it too, and that one counts
)

# What is left of a label after `imports undo` or `remove`, since a model may have learnt from it.
undone_labels = Table(
    "undone_labels",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),  # the revision's
    Column("text_key", Text),  # null after `remove`
    Column("sketch", LargeBinary),
)

# Each task for which labels were made, with the newest revision before its first.
task_changes = Table(
    "task_changes",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("task", Text, nullable=False),
    Column("after_revision_id", Integer, nullable=False),
)

# Each scheme that the project has had. What is derived is in step with the newest.
schemes = Table(
    "schemes",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("scheme", JSON, nullable=False),
    Column("after_revision_id", Integer, nullable=False),  # the newest label before it
)

# A request for a second look at a post. Any later ruling on the post answers it.
reviews = Table(
    "reviews",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("post_id", Text, ForeignKey("posts.id"), nullable=False, index=True),
    Column("reason", Text, nullable=False),
    Column("after_revision_id", Integer, nullable=False),
    _created_at(),
)

few_shot_sets = Table(
    "few_shot_sets",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("quotas", JSON, nullable=False),
    Column("seed", Integer, nullable=False),
    Column("with_dev", Boolean, nullable=False),
    Column("derived_at", Integer),  # train labels when the quotas were derived; null if given
    _created_at(),
    Column("name", Text),
)

few_shot_members = Table(
    "few_shot_members",
    metadata,
    Column("set_id", Integer, ForeignKey("few_shot_sets.id"), primary_key=True),
    Column("post_id", Text, ForeignKey("posts.id"), primary_key=True),
)

# Version 0 stands for the teachers, so that predictions and rankings can name them.
models = Table(
    "models",
    metadata,
    Column("version", Integer, primary_key=True),
    Column("has_weights", Boolean, nullable=False),
    Column("active", Boolean, nullable=False),
    Column("by_loop", Boolean, nullable=False),
    Column("set_id", Integer, ForeignKey("few_shot_sets.id")),
    Column("revision_ids", JSON, nullable=False),  # the labels it was trained on
    Column("last_revision_id", Integer, nullable=False),  # the newest label when training began
    Column("settings", JSON, nullable=False),
    Column("dev_scores", JSON(none_as_null=True)),
    Column("seconds", Float, nullable=False),
    Column("trend", JSON(none_as_null=True)),  # of the dev scores up to this model
    _created_at(),
)

predictions = Table(
    "predictions",
    metadata,
    Column("model_version", Integer, ForeignKey("models.version"), primary_key=True),
    Column("post_id", Text, ForeignKey("posts.id"), primary_key=True, index=True),
    # [[start, end, {sentiment: p}, confidence, {sentiment: p before fusion} or null], ...]
    Column("aspects", JSON, nullable=False),
    Column("delta", Float),
    Column("raw_delta", Float),  # before fusion
    Column("fused_by", Text),  # the key of the fusion that was applied
    Column("missed", Float),  # the probability of a further aspect
    Column("outlook", LargeBinary),  # derived, for the queue: see core/outlook.py
    Column("taught_by", Text),  # a digest of the labels that the teachers had
)

# What each model said of the dev posts: {digest of a post's id: [[start, end, sentiment], ...]}
dev_answers = Table(
    "dev_answers",
    metadata,
    Column("model_version", Integer, ForeignKey("models.version"), primary_key=True),
    Column("answers", JSON, nullable=False),
)

# From `insights --collect`: blind posts go first until there are so many. The newest holds.
blind_requests = Table(
    "blind_requests",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("dev_labels", Integer, nullable=False),
    _created_at(),
)

fusions = Table(
    "fusions",
    metadata,
    Column("model_version", Integer, ForeignKey("models.version"), primary_key=True),
    Column("method", Text, nullable=False),
    Column("dev_posts", Integer, nullable=False),
    Column("dev_contexts", Text, nullable=False),
    Column("calibration", JSON, nullable=False),
    Column("tuning", JSON, nullable=False),
)

# What `context --choose` kept. The newest holds.
template_choices = Table(
    "template_choices",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("template", Text, nullable=False),
    _created_at(),
)

contexts = Table(
    "contexts",
    metadata,
    Column("post_id", Text, ForeignKey("posts.id"), primary_key=True),
    Column("generator", Text, primary_key=True),
    Column("template", Text, primary_key=True),
    Column("text", Text, nullable=False),
    _created_at(),
)

captions = Table(
    "captions",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("captioner", Text, primary_key=True),
    Column("text", Text, nullable=False),
)

# What a model made of a picture, of a text or of a question about an aspect.
features = Table(
    "features",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("encoder", Text, primary_key=True),
    Column("features", LargeBinary, nullable=False),  # little-endian float32
    Column("used_at", Integer, index=True),  # seconds since 1970, for what may be pruned
)

# A Label Studio project. Its creation time tells it from another with the same address and id.
studio_links = Table(
    "studio_links",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("active", Boolean, nullable=False),
    Column("url", Text, nullable=False),
    Column("project_id", Integer, nullable=False),
    Column("project_created_at", Text, nullable=False),
    Column("private", Boolean, nullable=False),  # started by `labeler up`
    Column("label_names", JSON, nullable=False),  # their label to our sentiment, where not obvious
    Column("pulled_until", Text),  # Label Studio's clock
    Column("held_deletions", Integer),  # annotations deleted there, whose labels stay in force
)

studio_tasks = Table(
    "studio_tasks",
    metadata,
    Column("link_id", Integer, ForeignKey("studio_links.id"), primary_key=True),
    Column("task_id", Integer, primary_key=True, autoincrement=False),
    Column("post_id", Text, ForeignKey("posts.id"), index=True),  # null if it has no usable text
    Column("reason", Text),  # why it was picked, as the annotator now reads it
    Column("annotations", Integer, nullable=False),
    Column("skips", Integer, nullable=False),
    Column("context_digest", Text),  # of the context that it shows
    Column("review_id", Integer),  # if it is a copy, made for that review
    Column("overlap", Integer),  # how many annotators get it
    Column("notes", JSON(none_as_null=True)),  # our keys in its data, as the annotator reads them
    Column("is_skipped", Boolean),  # someone pressed Skip on it
    Column("problem", Text),  # why it is no post
    Column("adopted", Boolean),  # the team made it, not labeler
    Column("removed_text", Text),  # a digest of its text, while it is still to be deleted
)

# Digests of the id and text of removed posts, so that no pull brings one back.
removed_posts = Table("removed_posts", metadata, Column("key", Text, primary_key=True))

# The order last published to a project.
rankings = Table(
    "rankings",
    metadata,
    Column("link_id", Integer, ForeignKey("studio_links.id"), primary_key=True),
    Column("name", Text, nullable=False),  # Label Studio's model_version
    Column("model_version", Integer, ForeignKey("models.version")),
    Column("post_ids", JSON, nullable=False),
    Column("shown", JSON(none_as_null=True)),  # digests of the marks and quotas it was made for
)
