"""Judging posts again with their contexts, and blending that into the model's first answer."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache

from sqlalchemy import Connection

from labeler.backends.protocols import Predictor
from labeler.contexts.tuning import Case, tune
from labeler.core.contexts import Source
from labeler.core.posts import Post, digest
from labeler.core.predictions import Calibration, Prediction
from labeler.core.progress import Progress, silent
from labeler.models.features import FeatureSource
from labeler.models.loading import labels_of
from labeler.models.scoring import Scorer
from labeler.settings import Settings
from labeler.store import contexts, fusions, posts, predictions
from labeler.store.database import chunks
from labeler.store.fusions import FusionRecord
from labeler.workspace import Workspace

_CHUNK_POSTS = 128
_FOLDS = 5


def _by_teacher(settings: Settings) -> bool:
    return settings.context.scorer == "teacher" and settings.teachers.enabled


def method_of(settings: Settings, source: Source) -> str:
    """A hash of the settings that a fusion was tuned under. Under others it is tuned again."""
    scorer = _by_teacher(settings) and (settings.teachers.vlm or settings.teachers.sentiment)
    return digest(*source, scorer, settings.context.strategy, settings.context.alpha)


def digest_of(dev_contexts: Mapping[str, str]) -> str:
    return digest(*sorted(dev_contexts.items()))


def fusion_in_use(
    connection: Connection, settings: Settings, version: int, source: Source
) -> FusionRecord | None:
    """None unless one was tuned for this model and these settings, and found the context useful."""
    record = fusions.stored_fusion(connection, version, method_of(settings, source))
    return record if record and record.tuning.fusion.beta else None


def due_for_fusing(
    connection: Connection, settings: Settings, version: int, source: Source
) -> list[str]:
    record = fusion_in_use(connection, settings, version, source)
    wanted = (record.key, record.tuning.fusion.alpha) if record else None
    return predictions.ids_to_fuse(connection, version, source, wanted)


class Fuser:
    def __init__(
        self,
        workspace: Workspace,
        scorer: Scorer,
        progress: Progress = silent,
        *,
        keep_readings: bool = True,
    ) -> None:
        self._workspace = workspace
        self._settings = workspace.settings
        self._scorer = scorer
        self._features = FeatureSource(workspace, keep_readings=keep_readings)
        self._progress = progress
        self._teacher = lru_cache(1)(self._adapted_teacher)

    def fuse(
        self,
        version: int,
        record: FusionRecord,
        items: Sequence[Post],
        raw: Sequence[Prediction],
        texts: Sequence[str | None],
    ) -> list[Prediction]:
        """`texts` are the posts' contexts. An easy post, or one with none, stays as it is."""
        fusion = record.tuning.fusion
        used = [x if y.is_hard(fusion.alpha) else None for x, y in zip(texts, raw, strict=True)]
        return [
            own if informed is None else fusion.apply(own, record.calibration.apply(informed))
            for own, informed in zip(raw, self._informed(version, items, raw, used), strict=True)
        ]

    def fuse_pool(self, version: int, source: Source) -> None:
        """Fuse the stored predictions that have a context, or undo a fusion that was dropped."""
        database = self._workspace.database
        with database.read() as connection:
            record = fusion_in_use(connection, self._settings, version, source)
            due = due_for_fusing(connection, self._settings, version, source)
        key = record.key if record else None
        for done, chunk in enumerate(chunks(due, _CHUNK_POSTS)):
            self._progress("Fusing", done * _CHUNK_POSTS, len(due))
            with database.read() as connection:
                stored = predictions.stored_predictions(connection, version, chunk)
                items = posts.posts_by_id(connection, stored)
                known = contexts.contexts_in_use(connection, source, stored)
            found = [stored[post_id].unfused for post_id in items]
            if record is not None:
                found = self.fuse(
                    version, record, [*items.values()], found, [*map(known.get, items)]
                )
            with database.write() as connection:
                new = dict(zip(items, found, strict=True))
                predictions.save_predictions(connection, version, new, key)
        self._progress("Fusing", len(due), len(due))

    def tuned(
        self,
        version: int,
        source: Source,
        dev: Sequence[Post],
        raw: Sequence[Prediction],
        known: Mapping[str, str],
    ) -> FusionRecord:
        """Calibrate the distribution with a context, then choose α and β.

        They are chosen on distributions that were calibrated on other posts, or the calibration's
        own freedom would pass for a gain from the context.
        """
        from labeler.backends.gmp.calibration import fitted_calibration

        informed = self._informed(version, dev, raw, [known.get(post.id) for post in dev])
        rescored = [(post, x) for post, x in zip(dev, informed, strict=True) if x is not None]

        def calibration(without_fold: int | None) -> Calibration:
            kept = [each for n, each in enumerate(rescored) if n % _FOLDS != without_fold]
            return fitted_calibration([x for x, _ in kept], [x for _, x in kept])

        without = [*map(calibration, range(_FOLDS))]
        fair = {post.id: without[n % _FOLDS].apply(x) for n, (post, x) in enumerate(rescored)}
        cases = [x for post, own in zip(dev, raw, strict=True) for x in _cases(post, own, fair)]
        return FusionRecord(
            method=method_of(self._settings, source),
            dev_posts=len(dev),
            dev_contexts=digest_of(known),
            calibration=calibration(None),
            tuning=tune(cases, self._settings.context.strategy),
        )

    def _informed(
        self,
        version: int,
        items: Sequence[Post],
        raw: Sequence[Prediction],
        texts: Sequence[str | None],
    ) -> list[Prediction | None]:
        """The paper's P̂, with the spans held fixed, for each post that has a context."""
        asked = [index for index, text in enumerate(texts) if text and raw[index].aspects]
        found: dict[int, Prediction] = {}
        if asked:
            load = self._teacher if _by_teacher(self._settings) else self._scorer.load
            model = load(version)
            plain = self._features.inputs([items[index] for index in asked], model.image_encoder)
            inputs = [replace(x, context=texts[n] or "") for n, x in zip(asked, plain, strict=True)]
            found = dict(
                zip(asked, model.judge(inputs, [raw[n].spans for n in asked]), strict=True)
            )
        return [found.get(index) for index in range(len(items))]

    def _adapted_teacher(self, version: int) -> Predictor:
        """The teachers, fitted to the same labels as the model. They see no context there."""
        from labeler.backends.teachers.panel import Teachers
        from labeler.backends.teachers.sentiments import MOST_LABELS

        found = labels_of(self._workspace, self._features, version, MOST_LABELS)
        labelled = [item for item in found if item.post.aspects]
        return Teachers(self._settings, self._features.cached, labelled, self._progress)


def _cases(post: Post, raw: Prediction, informed: Mapping[str, Prediction]) -> list[Case]:
    true = {aspect.span: aspect.sentiment for aspect in post.aspects or ()}
    other = {x.span: x.probabilities for x in informed.get(post.id, Prediction(())).aspects}
    return [
        Case(sentiment, aspect.probabilities, other.get(aspect.span))
        for aspect in raw.aspects
        if (sentiment := true.get(aspect.span))
    ]
