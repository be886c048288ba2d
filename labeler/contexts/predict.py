"""Predictions for any posts, on request with a second opinion and a context for the hard ones."""

import logging
from collections.abc import Iterator, Sequence

from labeler.contexts.fuser import Fuser, fusion_in_use
from labeler.contexts.generator import ContextWriter
from labeler.contexts.pipeline import lacking
from labeler.contexts.templates import template_in_use
from labeler.core.posts import Post
from labeler.core.predictions import Prediction
from labeler.core.progress import Progress
from labeler.models.scoring import Scorer
from labeler.store import contexts, posts
from labeler.store.database import chunks
from labeler.workspace import Workspace

logger = logging.getLogger(__name__)


def with_contexts(
    workspace: Workspace,
    scorer: Scorer,
    version: int,
    items: Sequence[Post],
    *,
    generate: bool,
    progress: Progress,
) -> Iterator[Prediction]:
    """Contexts are looked up, and new ones kept, for posts whose id and text are in the store."""
    database, settings = workspace.database, workspace.settings
    found = scorer.predict(version, items, progress)
    if not generate:
        yield from found
        return
    with database.read() as connection:
        template = template_in_use(workspace, connection)
        record = fusion_in_use(connection, settings, version, template.source)
    if record is None:
        logger.info("Nothing is fused, since a second opinion did not help on the dev posts.")
        yield from found
        return

    writer, fuser = (
        ContextWriter(workspace, progress),
        Fuser(workspace, scorer, progress, keep_readings=False),
    )
    alpha = min(settings.context.alpha, record.tuning.fusion.alpha)
    for chunk in chunks(zip(items, found, strict=True)):
        asked, raw = zip(*chunk, strict=True)
        with database.read() as connection:
            stored = posts.posts_by_id(connection, {post.id for post in asked})
        ours = {post for post in asked if post.id in stored and stored[post.id].text == post.text}
        fresh: dict[Post, str] = {}
        if record.tuning.uses_contexts:
            hard = dict.fromkeys(post for post, own in chunk if own.is_hard(alpha))
            with database.read() as connection:
                missing = lacking(connection, template, [*{x.id: x for x in hard if x in ours}])
            writer.store_missing(template, missing)
            fresh = writer.write(template, [post for post in hard if post not in ours])
        with database.read() as connection:
            known = contexts.contexts_in_use(connection, template.source, stored)
        texts = [known.get(post.id) if post in ours else fresh.get(post) for post in asked]
        yield from fuser.fuse(version, record, asked, raw, texts)
    writer.note_refusals()
