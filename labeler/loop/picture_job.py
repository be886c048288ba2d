"""Preparing pictures ahead of need: those of labelled posts and of the queue's head come first."""

import time
from dataclasses import dataclass

from labeler.core.progress import Progress
from labeler.models.features import BATCH_CAPTIONS, FeatureSource
from labeler.queue.head import next_posts
from labeler.store import links, posts
from labeler.store.database import chunks
from labeler.studio.access import picture_fetcher
from labeler.workspace import Workspace

_RETRY_SECONDS = 300


@dataclass(frozen=True, slots=True)
class PictureReport:
    posts: int
    """Posts whose picture is now prepared."""
    captioned: int
    """Captions that were generated in this run."""


def prepare_pictures(
    workspace: Workspace, *, everything: bool, progress: Progress
) -> PictureReport:
    settings = workspace.settings
    with workspace.database.read() as connection:
        version = workspace.serving_version(connection)
        head = next_posts(connection, settings.queue, version, settings.queue.head)
        post_ids = posts.ids_with_pictures(connection, (x.post_id for x in head), everything)
    source, fetcher = FeatureSource(workspace), picture_fetcher(workspace)
    done = captioned = 0
    for chunk in chunks(post_ids, 4 * BATCH_CAPTIONS * source.workers.width):
        progress("Preparing pictures", done, len(post_ids))
        with workspace.database.read() as connection:
            items = [*posts.posts_by_id(connection, chunk).values()]
        items = fetcher.for_stored(items)
        source.inputs(items, settings.model.image_encoder if settings.model.image_slots else None)
        captioned += source.caption(items)
        done += len(chunk)
        progress("Preparing pictures", done, len(post_ids))
    return PictureReport(len(post_ids), captioned)


class PictureJob:
    """The loop's share: one batch per turn, so that labels and the queue never wait long."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._source, self._fetcher = FeatureSource(workspace), picture_fetcher(workspace)
        self._seen: set[str] = set()
        self._retry_at = 0.0

    def step(self) -> bool:
        """Return whether there may be more to do."""
        if time.monotonic() < self._retry_at:
            return False
        with self._workspace.database.read() as connection:
            link = links.active_link(connection)
            ranking = link and links.published_ranking(connection, link)
            wanted = posts.ids_with_pictures(connection, ranking.post_ids if ranking else ())
        for chunk in chunks((x for x in wanted if x not in self._seen), BATCH_CAPTIONS):
            with self._workspace.database.read() as connection:
                items = [*posts.posts_by_id(connection, chunk).values()]
            self._retry_at = time.monotonic() + _RETRY_SECONDS  # stands if the next lines fail
            fetched = self._fetcher.for_stored(items)
            made = self._source.caption(fetched)
            self._retry_at = 0
            self._seen.update(chunk)
            if made or fetched != items:
                return True
        return False
