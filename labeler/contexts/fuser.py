"""A second opinion on hard posts, with their contexts, blended into the model's first answer."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from sqlalchemy import Connection

from labeler.backends.protocols import Predictor
from labeler.contexts.tuning import Case, context_gain, tune
from labeler.core.contexts import Source
from labeler.core.fusion import Fusion
from labeler.core.posts import Post, digest
from labeler.core.predictions import Calibration, Prediction
from labeler.core.progress import Progress, silent
from labeler.models.features import FeatureSource
from labeler.models.llm import with_llm_advice
from labeler.models.loading import labels_of
from labeler.models.scoring import Scorer
from labeler.settings import Settings
from labeler.store import contexts, fusions, posts, predictions
from labeler.store.database import chunks
from labeler.store.fusions import FusionRecord
from labeler.store.models import TEACHERS
from labeler.workspace import Workspace

_CHUNK_POSTS = 32
_FOLDS = 5


def _by_teacher(settings: Settings) -> bool:
    return settings.context.scorer == "teacher" and settings.teachers.enabled


def _differs_without_context(settings: Settings, version: int) -> bool:
    """Asked again with nothing new, a model would only repeat itself."""
    return _by_teacher(settings) and version != TEACHERS


def _untuned(settings: Settings) -> Fusion:
    return Fusion.untuned(settings.context.alpha, settings.context.strategy)


def method_of(settings: Settings, source: Source) -> str:
    """A hash of the settings that a fusion was tuned under. Under others it is tuned again."""
    teachers = settings.teachers
    scorer = _by_teacher(settings) and (teachers.vlm or teachers.sentiment) + teachers.llm
    return digest(*source, scorer, settings.context.strategy, settings.context.alpha)


def digest_of(dev_contexts: Mapping[str, str]) -> str:
    return digest(*sorted(dev_contexts.items()))


def fusion_in_use(
    connection: Connection, settings: Settings, version: int, source: Source
) -> FusionRecord | None:
    """The tuned one, or until then the paper's. None if dev has turned it off."""
    method = method_of(settings, source)
    record = fusions.stored_fusion(connection, version, method)
    if record is None:
        gain = fusions.last_context_gain(connection, method)
        tuning = replace(tune([], _untuned(settings)), context_gain=gain)
        record = FusionRecord(method, 0, "", Calibration(), tuning)
    has_news = record.tuning.uses_contexts or _differs_without_context(settings, version)
    is_on = settings.labelling.judges_sentiment and has_news and record.tuning.fusion.beta
    return record if is_on else None


def due_for_fusing(
    connection: Connection, settings: Settings, version: int, source: Source, among: Sequence[str]
) -> list[str]:
    """Hard posts that have a context, and those `among` these that have none."""
    record = fusion_in_use(connection, settings, version, source)
    among = among if _differs_without_context(settings, version) else ()
    return fusions.ids_to_fuse(connection, version, source, record, among)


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
        """`texts` are the posts' contexts. An easy post stays as it is."""
        fusion = record.tuning.fusion
        texts = texts if record.tuning.uses_contexts else [None] * len(items)
        opinions = self._opinions(version, items, raw, texts, fusion.alpha)
        return [
            own if other is None else fusion.apply(own, record.calibration.apply(other))
            for own, other in zip(raw, opinions, strict=True)
        ]

    def fuse_pool(self, version: int, source: Source, among: Sequence[str]) -> None:
        """Fuse the stored predictions that are due, or undo a fusion that was dropped."""
        database = self._workspace.database
        with database.read() as connection:
            record = fusion_in_use(connection, self._settings, version, source)
            due = due_for_fusing(connection, self._settings, version, source, among)
        for done, chunk in enumerate(chunks(due, _CHUNK_POSTS)):
            self._progress("Fusing", done * _CHUNK_POSTS, len(due))
            with database.read() as connection:
                stored = predictions.stored_predictions(connection, version, chunk)
                items = posts.posts_by_id(connection, stored)
                known = contexts.contexts_in_use(connection, source, stored)
            found = [stored[post_id].unfused for post_id in items]
            if record is not None:
                texts = [*map(known.get, items)]
                found = self.fuse(version, record, [*items.values()], found, texts)
            by_key: dict[str | None, dict[str, Prediction]] = defaultdict(dict)
            for post_id, each in zip(items, found, strict=True):
                key = (
                    record.key(record.tuning.uses_contexts and post_id in known) if record else None
                )
                by_key[key][post_id] = each
            with database.write() as connection:
                for key, new in by_key.items():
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
        """Try the second opinion with the contexts and without, then choose α and β."""
        start, method = _untuned(self._settings), method_of(self._settings, source)
        informed, alone = (
            _trial(dev, raw, self._opinions(version, dev, raw, texts, start.alpha))
            for texts in ([known.get(post.id) for post in dev], [None] * len(dev))
        )
        hard = [x.id for x, y in zip(dev, raw, strict=True) if y.is_hard(start.alpha)]
        compared = [post_id for post_id in hard if post_id in known]
        gain = context_gain(informed.cases_of(compared), alone.cases_of(compared), start)
        if gain is None:
            with self._workspace.database.read() as connection:
                gain = fusions.last_context_gain(connection, method)
        kept = informed if gain is None or gain > 0 else alone
        tuning = replace(tune(kept.cases_of(kept.cases), start), context_gain=gain)
        return FusionRecord(method, len(dev), digest_of(known), kept.calibration, tuning)

    def _opinions(
        self,
        version: int,
        items: Sequence[Post],
        raw: Sequence[Prediction],
        texts: Sequence[str | None],
        alpha: float,
    ) -> list[Prediction | None]:
        """The paper's P̂ for each hard post, with the spans held fixed."""
        needs_none = _differs_without_context(self._settings, version)
        asked = [
            index
            for index, (own, text) in enumerate(zip(raw, texts, strict=True))
            if own.spans and own.is_hard(alpha) and (text or needs_none)
        ]
        found: dict[int, Prediction] = {}
        if asked:
            model = (self._teacher if needs_none else self._scorer.load)(version)
            plain = self._features.inputs([items[index] for index in asked], model.image_encoder)
            inputs = [replace(x, context=texts[n] or "") for n, x in zip(asked, plain, strict=True)]
            if _by_teacher(self._settings):
                inputs = with_llm_advice(self._workspace, inputs, self._progress)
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


class _Trial(NamedTuple):
    calibration: Calibration
    cases: dict[str, list[Case]]
    """By post."""

    def cases_of(self, post_ids: Iterable[str]) -> list[Case]:
        return [case for post_id in post_ids for case in self.cases[post_id]]


def _trial(
    dev: Sequence[Post], raw: Sequence[Prediction], opinions: Sequence[Prediction | None]
) -> _Trial:
    """Each opinion is calibrated on other posts, or that freedom would pass for a gain."""
    from labeler.backends.gmp.calibration import fitted_calibration

    judged = [(post, x) for post, x in zip(dev, opinions, strict=True) if x is not None]

    def calibration(without_fold: int | None) -> Calibration:
        kept = [each for n, each in enumerate(judged) if n % _FOLDS != without_fold]
        return fitted_calibration([x for x, _ in kept], [x for _, x in kept])

    without = [*map(calibration, range(_FOLDS))]
    fair = {post.id: without[n % _FOLDS].apply(x) for n, (post, x) in enumerate(judged)}
    cases = {x.id: _cases(x, own, fair.get(x.id)) for x, own in zip(dev, raw, strict=True)}
    return _Trial(calibration(None), cases)


def _cases(post: Post, raw: Prediction, opinion: Prediction | None) -> list[Case]:
    true = {x.span: x.sentiment for x in post.aspects or () if not x.is_implicit}
    other = {x.span: x.probabilities for x in opinion.aspects} if opinion else {}
    return [
        Case(sentiment, aspect.probabilities, other.get(aspect.span))
        for aspect in raw.aspects
        if (sentiment := true.get(aspect.span))
    ]
