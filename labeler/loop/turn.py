"""The loop itself: pull labels, score, publish, retrain, and wait for a reason to go again."""

import logging
import threading
import time
from contextlib import closing
from dataclasses import dataclass

from labeler.core.errors import LabelerError
from labeler.core.progress import Progress, silent
from labeler.loop.context_job import ContextJob
from labeler.loop.picture_job import PictureJob
from labeler.loop.retrain_job import RetrainJob
from labeler.models.pool_scores import score_pool
from labeler.models.scoring import Scorer
from labeler.models.versions import serving_version
from labeler.store.models import model_name
from labeler.studio.access import open_client
from labeler.studio.client import StudioClient
from labeler.sync.connect import connected_link, look_up
from labeler.sync.publish import Match, publish
from labeler.sync.pull import pull
from labeler.workspace import Workspace

logger = logging.getLogger(__name__)

_CHUNKS_PER_TURN = 4
_FULL_PULL_SECONDS = 3600
_REST_SECONDS = 1.0


@dataclass(frozen=True, slots=True)
class SyncReport:
    revisions: int
    """Annotations that were new, edited or deleted."""
    published: int
    """Posts in the new ranking, or 0 if the last one still holds."""


def pull_everything(
    workspace: Workspace, client: StudioClient, progress: Progress, accept_deletions: bool = False
) -> int:
    with workspace.exclusive("sync"):
        remote = look_up(workspace, client)
        return pull(
            workspace, remote, everything=True, accept_deletions=accept_deletions, progress=progress
        )


def sync_once(
    workspace: Workspace, scorer: Scorer, progress: Progress, accept_deletions: bool
) -> SyncReport:
    with closing(open_client(workspace, connected_link(workspace))) as client:
        revisions = pull_everything(workspace, client, progress, accept_deletions)
        if (version := serving_version(workspace)) is not None:
            score_pool(workspace, scorer, version, progress)
        more, published = _pull_and_publish(workspace, client, version, Match.EXACT, progress)
    return SyncReport(revisions + more, published)


def _pull_and_publish(
    workspace: Workspace,
    client: StudioClient,
    model_version: int | None,
    match: Match,
    progress: Progress,
) -> tuple[int, int]:
    """Under one hold of the lock, since publishing must know every task that Label Studio has."""
    with workspace.exclusive("sync"):
        remote = look_up(workspace, client)
        revisions = pull(workspace, remote, everything=False)
        if revisions and match is Match.ANY:
            match = Match.CLOSE  # a label may have filled a quota
        published = publish(workspace, remote, model_version, match=match, progress=progress)
    return revisions, published


class Loop:
    def __init__(self, workspace: Workspace, scorer: Scorer, progress: Progress = silent) -> None:
        self._workspace = workspace
        self._scorer = scorer
        self._progress = progress
        self._woken = threading.Event()
        self._training_asked = threading.Event()
        self._full_pull_at = 0.0
        self._has_more = False
        self._has_published = False
        self._ordered_by = ""
        self._is_captioning = False
        self._captions = PictureJob(workspace)
        self.retrain_job = RetrainJob(workspace)
        self._context_job = ContextJob(workspace)
        self.jobs = self.retrain_job, self._context_job

    def wake(self, train: bool = False) -> None:
        """May be called from any thread."""
        if train:
            self._training_asked.set()
        self._woken.set()

    def turn(self, client: StudioClient) -> None:
        """Do a bounded share of whatever the stored state calls for."""
        workspace = self._workspace
        self._woken.clear()
        was_captioning, self._is_captioning, self._has_more = self._is_captioning, False, False
        # Noted before the pull, so that the retrain has every label made before the click.
        if self._training_asked.is_set():
            self._training_asked.clear()
            self.retrain_job.requested = True

        if time.monotonic() >= self._full_pull_at:
            pull_everything(workspace, client, self._progress)
            self._full_pull_at = time.monotonic() + _FULL_PULL_SECONDS

        version = serving_version(self._workspace)
        failure = None
        unscored = 0
        try:
            if version is not None:
                self._scorer.load(version)  # ready for /predict in any case
                # The first annotator is waiting for the first queue.
                limit = _CHUNKS_PER_TURN if self._has_published else 1
                unscored = score_pool(self._workspace, self._scorer, version, self._progress, limit)
        except LabelerError as error:
            failure = error  # a model that cannot run must not stop labels, nor its replacement
        self._has_more = unscored > 0
        match = Match.ANY if unscored or was_captioning else Match.CLOSE
        _, published = _pull_and_publish(workspace, client, version, match, silent)
        by = "chance, until there is a model" if version is None else model_name(version)
        if published and by != self._ordered_by:
            self._ordered_by = by
            logger.info("The queue is ordered by %s.", by)
        self.retrain_job.start_if_due()
        if failure is not None:
            raise failure
        if not unscored and not self.retrain_job.busy:
            self._context_job.start_if_due()
        if not self._has_published:
            self._has_published = self._has_more = True
        # A retrain captions its own posts. It needs the cores, and so do contexts.
        elif not unscored and not any(job.busy for job in self.jobs):
            self._has_more = self._is_captioning = self._captions.step()
            self._has_more |= was_captioning  # one more turn, to publish what they changed

    def wait(self, stop: threading.Event) -> None:
        """Return when there may be work: a webhook came, a job ended, or it is time to look."""
        if self._has_more:
            self._collect()
            return
        deadline = time.monotonic() + self._workspace.settings.loop.poll_seconds
        # Always rest a little, so that a burst of webhooks costs Label Studio one pull.
        while not stop.wait(_REST_SECONDS):
            if self._collect() or self._woken.is_set() or time.monotonic() >= deadline:
                return

    def _collect(self) -> bool:
        ended = [job.collect() for job in self.jobs]
        return any(ended)
