"""The loop itself: pull labels, score, publish, retrain, and wait for a reason to go again."""

import logging
import threading
import time
from contextlib import closing
from dataclasses import dataclass

from labeler.core.errors import LabelerError
from labeler.core.progress import Progress, silent
from labeler.loop.context_job import ContextJob
from labeler.loop.llm_job import LlmJob
from labeler.loop.picture_job import PictureJob
from labeler.loop.retrain_job import RetrainJob
from labeler.loop.teaching import Scored, Teaching
from labeler.models.pool_scores import score_pool
from labeler.models.scoring import Scorer
from labeler.models.versions import serving_version
from labeler.queue.estimates import revise_quotas
from labeler.store.models import TEACHERS, model_name
from labeler.store.reviews import last_request
from labeler.studio.access import open_client
from labeler.studio.client import StudioClient
from labeler.sync.connect import connected_link, look_up
from labeler.sync.publish import Match, publish
from labeler.sync.pull import pull
from labeler.workspace import Workspace

logger = logging.getLogger(__name__)

_CHUNKS_PER_TURN = 4
_FULL_PULL_SECONDS = 3600
_REST_SECONDS = 0.25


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


def _pull(workspace: Workspace, client: StudioClient) -> None:
    with workspace.exclusive("sync"):
        pull(workspace, look_up(workspace, client), everything=False)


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
        revise_quotas(workspace)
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
        self._last_request: object = None
        self._teaching = Teaching(workspace, scorer, self._woken.is_set)
        self._captions = PictureJob(workspace)
        self.retrain_job = RetrainJob(workspace)
        self._context_job = ContextJob(workspace)
        self._llm_job = LlmJob(workspace)
        self.jobs = self.retrain_job, self._context_job, self._llm_job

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

        version, failure, scored = serving_version(workspace), None, Scored()
        self._last_request = self._request()
        if version == TEACHERS and self._has_published:
            _pull(workspace, client)  # so that this turn's suggestions know the newest label
        try:
            scored = self._score(version)
        except LabelerError as error:
            failure = error  # a model that cannot run must not stop labels, nor its replacement
        unscored, self._has_more = scored.head_is_due, scored.has_more
        is_settling = (scored.has_more and not scored.changed_front) or was_captioning
        match = Match.ANY if is_settling else Match.CLOSE
        _, published = _pull_and_publish(workspace, client, version, match, silent)
        by = "chance, until there is a model" if version is None else model_name(version)
        if published and by != self._ordered_by:
            self._ordered_by = by
            logger.info("The queue is ordered by %s.", by)
        self._llm_job.start_if_due()
        self.retrain_job.start_if_due()
        if failure is not None:
            raise failure
        if not unscored and not self.retrain_job.busy:
            self._context_job.start_if_due()
        if not self._has_published:
            self._has_published = self._has_more = True
        # A retrain captions its own posts. It needs the cores, and so do contexts.
        elif not unscored and not self.retrain_job.busy and not self._context_job.busy:
            self._is_captioning = self._captions.step()
            # After the last captions it takes one more turn to publish what they changed.
            self._has_more |= self._is_captioning or was_captioning

    def _score(self, version: int | None) -> Scored:
        if version is None:
            return Scored()
        if version == TEACHERS:
            return self._teaching.step(beyond_head=not self.retrain_job.busy)
        self._scorer.load(version)  # ready for /predict in any case
        # The first annotator is waiting for the first queue.
        limit = _CHUNKS_PER_TURN if self._has_published else 1
        is_left = score_pool(self._workspace, self._scorer, version, self._progress, limit) > 0
        return Scored(head_is_due=is_left, has_more=is_left)

    def _request(self) -> object:
        """It changes when `sample` or `review`, in another process, asks for a new queue."""
        with self._workspace.database.read() as connection:
            return last_request(connection)

    def wait(self, stop: threading.Event) -> None:
        """Return when there may be work: a webhook came, a job ended, or it is time to look."""
        if self._has_more:
            self._collect()
            return
        deadline = time.monotonic() + self._workspace.settings.loop.poll_seconds
        # Always rest a little, so that a burst of webhooks costs Label Studio one pull.
        while not stop.wait(_REST_SECONDS):
            is_asked = self._woken.is_set() or self._request() != self._last_request
            if self._collect() or is_asked or time.monotonic() >= deadline:
                return

    def _collect(self) -> bool:
        ended = [job.collect() for job in self.jobs]
        return any(ended)
