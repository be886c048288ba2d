"""The loop's background work on contexts: generating them, tuning the fusion, and fusing."""

from typing import NamedTuple

from labeler.contexts.fuser import due_for_fusing, method_of
from labeler.contexts.generator import LOCK
from labeler.contexts.pipeline import ContextPipeline, is_tuning_due, lacking
from labeler.contexts.templates import Template, shows_generated, template_in_use
from labeler.loop.jobs import BackgroundJob, run_as_job
from labeler.store import fusions, links, predictions
from labeler.workspace import Workspace

_POSTS_PER_ROUND = 16  # the head may change after any of them


class _Work(NamedTuple):
    version: int
    template: Template
    head: list[str]
    is_tuning_due: bool
    unfused: list[str]
    tries_contexts: bool
    """False once dev has shown that they do not help."""


def _due_work(workspace: Workspace) -> _Work | None:
    settings = workspace.settings
    # A retrain needs the cores, and is about to change which posts are hard.
    if not settings.context.enabled or workspace.is_locked("retrain"):
        return None
    with workspace.database.read() as connection:
        version = workspace.serving_version(connection)
        link = links.active_link(connection)
        ranking = link and links.published_ranking(connection, link)
        if version is None or not ranking:
            return None
        template = template_in_use(workspace, connection)
        gain = fusions.last_context_gain(connection, method_of(settings, template.source))
        # The head needs contexts only if annotators read them, or dev has shown that they help.
        head = ranking.post_ids if shows_generated(settings) or (gain or 0) > 0 else ()
        hard = predictions.hard_ids(connection, version, settings.context.alpha, head)
        work = _Work(
            version,
            template,
            lacking(connection, template, hard),
            is_tuning_due(connection, settings, version, template),
            due_for_fusing(connection, settings, version, template.source, ranking.post_ids),
            tries_contexts=gain is None or gain > 0,
        )
    return work if work.head or work.is_tuning_due or work.unfused else None


class ContextJob(BackgroundJob):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace, LOCK, __name__)
        self._started_on: _Work | None = None

    def start_if_due(self) -> None:
        if self.busy or self._is_resting:
            return
        work = _due_work(self._workspace)
        last, self._started_on = self._started_on, None
        if work is not None and work == last and self.problem is None:
            self._rest()  # the last run got nowhere, and so would the next
        elif work is not None:
            self._started_on = work
            # The settings that this loop started with, or the two would disagree on what is due.
            self._start({"LABELER_CONTEXT": self._workspace.settings.context.model_dump_json()})


def catch_up(workspace: Workspace) -> None:
    """Work until nothing is due, or a round changes nothing."""
    pipeline, last = ContextPipeline(workspace), None
    while (work := _due_work(workspace)) is not None and work != last:
        last, template = work, work.template
        is_done = not pipeline.generate(template, work.head, _POSTS_PER_ROUND)
        if is_done and work.is_tuning_due:
            dev = pipeline.hard_dev_ids(work.version) if work.tries_contexts else []
            while pipeline.generate(template, dev, _POSTS_PER_ROUND):
                if workspace.is_locked("retrain"):
                    return
            pipeline.tune(work.version, template)
        pipeline.fuser.fuse_pool(work.version, template.source, work.unfused)
    for refusal in pipeline.writer.refusals.values():
        raise refusal


if __name__ == "__main__":
    run_as_job(catch_up)
