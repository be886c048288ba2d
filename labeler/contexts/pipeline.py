"""WisdoM from end to end: which posts get a context and in what order, then tuning and fusing."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

from sqlalchemy import Connection

from labeler.contexts.fuser import Fuser, digest_of, method_of
from labeler.contexts.generator import ContextWriter
from labeler.contexts.templates import Template, template_in_use, template_named, template_names
from labeler.core.errors import LabelerError
from labeler.core.fusion import Tuning
from labeler.core.posts import Post
from labeler.core.predictions import Prediction
from labeler.core.progress import Progress, silent
from labeler.models.pool_scores import score_pool
from labeler.models.scoring import Scorer
from labeler.models.training_data import dev_ids
from labeler.models.versions import required_version
from labeler.queue.few_shot import current_set
from labeler.queue.head import next_posts
from labeler.settings import Settings
from labeler.store import contexts, fusions, posts, predictions
from labeler.workspace import Workspace

logger = logging.getLogger(__name__)

_GROWTH_BEFORE_RETUNING = 1.25
_TRIAL_POSTS = 100


@dataclass(frozen=True, slots=True)
class ContextReport:
    hard: int
    """Unlabelled train posts and labelled dev posts whose δ is at most α."""
    generated: int
    missing: int
    """Hard posts that still have no context."""
    generator: str
    template: str
    tuning: Tuning | None
    """None if there are too few dev labels, or no sentiments."""
    trials: dict[str, Tuning] | None = None
    """By template, if they were tried."""


def tuning_ids(connection: Connection, settings: Settings) -> list[str]:
    """The dev posts to tune on: none if the task has no sentiments, or if they are too few."""
    found = (
        dev_ids(connection, current_set(connection)) if settings.labelling.judges_sentiment else []
    )
    return found if len(found) >= settings.loop.min_dev_posts else []


def is_tuning_due(
    connection: Connection, settings: Settings, version: int, template: Template
) -> bool:
    if not (dev := tuning_ids(connection, settings)):
        return False
    record = fusions.stored_fusion(connection, version, method_of(settings, template.source))
    return (
        record is None
        or len(dev) >= _GROWTH_BEFORE_RETUNING * record.dev_posts
        or record.dev_contexts
        != digest_of(contexts.contexts_in_use(connection, template.source, dev))
    )


def lacking(connection: Connection, template: Template, post_ids: Sequence[str]) -> list[str]:
    known = contexts.contexts_in_use(connection, template.source, post_ids)
    return [post_id for post_id in post_ids if post_id not in known]


class ContextPipeline:
    def __init__(self, workspace: Workspace, progress: Progress = silent) -> None:
        self._workspace = workspace
        self._settings = workspace.settings
        self._progress = progress
        self.scorer = Scorer(workspace)
        self.writer = ContextWriter(workspace, progress)
        self.fuser = Fuser(workspace, self.scorer, progress)
        self._predicted = lru_cache(1)(self._predict)

    def run(self, *, limit: int | None, among: Sequence[str] | None) -> ContextReport:
        """`among` names the templates to choose from first. An empty one stands for all."""
        workspace, version = self._workspace, required_version(self._workspace)
        trials = None if among is None else self._choose(version, among)
        score_pool(self._workspace, self.scorer, version, self._progress)
        with workspace.database.read() as connection:
            template = template_in_use(workspace, connection)
            queue, alpha = self._settings.queue, self._settings.context.alpha
            picks = next_posts(connection, queue, version, queue.head)
            head = predictions.hard_ids(connection, version, alpha, [x.post_id for x in picks])
            rest = predictions.hard_ids(connection, version, alpha)
            dev = posts.posts_by_id(connection, dev_ids(connection))
        hard = [*dict.fromkeys([*head, *self._hard(version, dev.values()), *rest])]
        generated = self.generate(template, hard, limit)
        tuning = self.tune(version, template)
        self.fuser.fuse_pool(
            version, template.source, [*head, *rest[: self._settings.teachers.pool_size]]
        )
        with workspace.database.read() as connection:
            missing = len(lacking(connection, template, hard))
        self.writer.note_refusals()
        generator = template.source.generator
        return ContextReport(
            len(hard), generated, missing, generator, template.name, tuning, trials
        )

    def generate(self, template: Template, post_ids: Sequence[str], limit: int | None) -> int:
        with self._workspace.database.read() as connection:
            missing = lacking(connection, template, post_ids)
        wanted = [post_id for post_id in missing if post_id not in self.writer.refusals]
        return self.writer.store_missing(template, wanted[:limit])

    def hard_dev_ids(self, version: int) -> list[str]:
        return self._hard(version, self._dev())

    def tune(self, version: int, template: Template) -> Tuning | None:
        """Tune the fusion with the contexts that dev posts have so far. None are generated."""
        if not (dev := self._dev()):
            return None
        with self._workspace.database.read() as connection:
            known = contexts.contexts_in_use(connection, template.source, (x.id for x in dev))
        raw = self._predicted(version, dev)
        record = self.fuser.tuned(version, template.source, dev, raw, known)
        with self._workspace.database.write() as connection:
            fusions.save_fusion(connection, version, record)
        return record.tuning

    def _choose(self, version: int, among: Sequence[str]) -> dict[str, Tuning]:
        """Try templates on the same hard dev posts, and keep the one that gains most."""
        workspace, dev = self._workspace, self._dev()
        templates = [template_named(workspace, x) for x in among or template_names(workspace)]
        if not self._settings.labelling.judges_sentiment:
            raise LabelerError("A mate project has no sentiments to try templates on.")
        if not (hard := self._hard(version, dev)[:_TRIAL_POSTS]):
            raise LabelerError(
                f"Choosing needs {self._settings.loop.min_dev_posts} labelled dev posts, some of "
                "them hard. Label more, or raise the setting context.alpha."
            )
        trials = {}
        for template in templates:
            logger.info("Trying %s on %d hard dev posts.", template.name, len(hard))
            self.writer.store_missing(template, hard)
            with workspace.database.read() as connection:
                known = contexts.contexts_from(connection, template.source, hard)
            raw = self._predicted(version, dev)
            trials[template.name] = self.fuser.tuned(
                version, template.source, dev, raw, known
            ).tuning
        best = max(trials, key=lambda name: (trials[name].context_gain or 0, trials[name].gain))
        with workspace.database.write() as connection:
            contexts.choose_template(connection, best)
        if self._settings.context.template not in ("", best):
            logger.warning("%s did best. To use it, remove the setting context.template.", best)
        return trials

    def _dev(self) -> tuple[Post, ...]:
        with self._workspace.database.read() as connection:
            post_ids = tuning_ids(connection, self._settings)
            return tuple(posts.posts_by_id(connection, post_ids).values())

    def _hard(self, version: int, dev: Iterable[Post]) -> list[str]:
        items, alpha = tuple(dev), self._settings.context.alpha
        pairs = zip(items, self._predicted(version, items), strict=True)
        return [post.id for post, prediction in pairs if prediction.is_hard(alpha)]

    def _predict(self, version: int, items: tuple[Post, ...]) -> list[Prediction]:
        return list(self.scorer.predict(version, items, self._progress))
