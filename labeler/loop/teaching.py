"""A turn's work for the serving teachers: learn the new labels, and score what matters most."""

import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

from labeler.models.pool_scores import Backlog, score_in_chunks, teachers_backlog
from labeler.models.scoring import Scorer
from labeler.store.models import TEACHERS
from labeler.workspace import Workspace

_LABELS_PER_TURN = 16
_CHUNK_POSTS = 8
_INTERRUPTIBLE_POSTS = 3  # a new label waits for T5 to finish so many
_SECONDS_AFTER_THE_FRONT = 0.5
_SECONDS_PER_TURN = 8.0


class Scored(NamedTuple):
    changed_front: bool = False
    """Whether the marks of posts that annotators are about to get may have changed."""
    head_is_due: bool = False
    has_more: bool = False


class Teaching:
    """It works in short slices, so that a new label never waits long behind older work."""

    def __init__(self, workspace: Workspace, scorer: Scorer, is_woken: Callable[[], bool]) -> None:
        self._workspace = workspace
        self._scorer = scorer
        self._is_woken = is_woken
        self._has_started = False

    def step(self, *, beyond_head: bool) -> Scored:
        # The first annotator is waiting for the first queue, so it goes out before any learning.
        is_first, self._has_started = not self._has_started, True
        unlearnt = self._scorer.learn(0 if is_first else _LABELS_PER_TURN)
        # Until they have every label, what is stored may be better than what they would say.
        front, head, rest = self._backlog(only_new=unlearnt > 0)
        if is_first or unlearnt:
            self._score((front + head)[:_CHUNK_POSTS])
            return Scored(changed_front=bool(front), head_is_due=True, has_more=True)
        if front:
            # Posts that were read before are quick to redo, so a label shows in those first.
            new = self._backlog(only_new=True)
            unread = {*new.front, *new.head}
            self._score([x for x in front if x not in unread] or front[:_CHUNK_POSTS])
            # Others may move to the front in the new order.
            self._score([x for x in head if x not in unread], _SECONDS_AFTER_THE_FRONT)
            return Scored(changed_front=True, head_is_due=True, has_more=True)
        if head:
            left = self._score(head, _SECONDS_PER_TURN)
            return Scored(head_is_due=left > 0, has_more=True)
        if rest and beyond_head:
            self._score(rest, _SECONDS_PER_TURN)
        return Scored(has_more=bool(rest) and beyond_head)

    def _backlog(self, *, only_new: bool) -> Backlog:
        taught_by = self._scorer.taught_by(TEACHERS) or ""
        return teachers_backlog(self._workspace, taught_by, only_new=only_new)

    def _score(self, post_ids: Sequence[str], seconds: float | None = None) -> int:
        """With `seconds`, stop after that long or at a webhook. Return how many are left."""
        started, done = time.monotonic(), 0
        size = _INTERRUPTIBLE_POSTS if seconds else _CHUNK_POSTS
        given = self._workspace, self._scorer, TEACHERS, post_ids, size
        for done in score_in_chunks(*given):  # noqa: B007
            if seconds and (self._is_woken() or time.monotonic() - started > seconds):
                break
        return len(post_ids) - done
