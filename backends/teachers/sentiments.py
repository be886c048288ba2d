"""From aspects to the sentiment teacher's verdicts, by way of cached readings."""

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import islice

from labeler.backends.inputs import FeatureCache, Features, ModelInput
from labeler.backends.teachers.regression import T5_BIAS, Evidence, Regression, contrasted
from labeler.backends.teachers.t5 import Question, T5Reader, question_about, question_about_whole
from labeler.backends.teachers.vlm import PictureQuestion, VlmReader
from labeler.core.posts import Span, digest
from labeler.core.predictions import Distribution
from labeler.core.progress import Progress
from labeler.core.scheme import SCHEME
from labeler.pictures.decode import picture_digest
from labeler.settings import Settings

MOST_LABELS = 2500
_CHUNK = 256
_LOOKS = 16
_ACTIVITY = "Judging sentiments"
_SENTENCE_PENALTY = 0.03  # chosen on MSED's dev posts


class SentimentTeacher:
    """T5, or the vision-language model of `teachers.vlm`, under a regression on the labels.

    In a sentence project the judge also weighs the image features.
    """

    def __init__(
        self,
        settings: Settings,
        cache: FeatureCache,
        labelled: Sequence[ModelInput],
        progress: Progress,
        open_reader: Callable[[str, str], T5Reader] = T5Reader,
    ) -> None:
        self._open_reader = open_reader
        self._names = settings.teachers
        self._device = settings.model.device
        self._is_sentence = settings.task.labels_whole_post
        self._cache = cache
        self._labelled = labelled[:MOST_LABELS]
        self._progress = progress

    def verdicts(
        self, items: Sequence[ModelInput], spans: Sequence[Sequence[Span]]
    ) -> list[list[Distribution]]:
        """For each item, a distribution per span."""
        verdicts = iter(self._regression.judge(self._evidence(items, spans)))
        return [[*islice(verdicts, len(each))] for each in spans]

    @cached_property
    def _regression(self) -> Regression:
        bias = (0.0,) * len(SCHEME.labels) if self._names.vlm else T5_BIAS
        judge = Regression(bias, _SENTENCE_PENALTY) if self._is_sentence else Regression(bias)
        aspects = [[x for x in each.post.aspects or () if x.sentiment] for each in self._labelled]
        if sentiments := [x.sentiment for each in aspects for x in each if x.sentiment]:
            spans = [[x.span for x in each] for each in aspects]
            judge.adapt(self._evidence(self._labelled, spans), sentiments)
        return judge

    def _evidence(
        self, items: Sequence[ModelInput], spans: Sequence[Sequence[Span]]
    ) -> list[Evidence]:
        pairs = list(zip(items, spans, strict=True))
        asked = [
            PictureQuestion(self._question(item, span), item.post.picture_path)
            for item, each in pairs
            for span in each
        ]
        readings = iter(self._looked(asked) if self._names.vlm else self._read(asked))
        evidence = []
        for item, each in pairs:
            rows = [*islice(readings, len(each))]
            picture = item.image_features if self._is_sentence else None
            rows = contrasted(rows) if self._labelled and rows else rows
            evidence += [Evidence(row, picture) for row in rows]
        return evidence

    def _question(self, item: ModelInput, span: Span) -> Question:
        if self._is_sentence:
            return question_about_whole(item.post.text, item.context)
        return question_about(item.post.text, span, item.context)

    def _read(self, asked: Sequence[PictureQuestion]) -> list[Features]:
        by_key = {digest(*each.question): each.question for each in asked}

        def read(missing: Sequence[str]) -> dict[str, Features]:
            return dict(zip(missing, self._reader.read([by_key[x] for x in missing]), strict=True))

        keys = sorted(by_key, key=lambda key: len(by_key[key].text))
        known = self._cache(self._names.sentiment, keys, read, _CHUNK, _ACTIVITY, self._progress)
        return [known[digest(*each.question)] for each in asked]

    def _looked(self, asked: Sequence[PictureQuestion]) -> list[Features]:
        keys = [digest(question.text, path and picture_digest(path)) for question, path in asked]
        by_key = dict(zip(keys, asked, strict=True))

        def look(missing: Sequence[str]) -> dict[str, Features]:
            return dict(
                zip(missing, self._vlm_reader.read([by_key[x] for x in missing]), strict=True)
            )

        known = self._cache(self._names.vlm, [*by_key], look, _LOOKS, _ACTIVITY, self._progress)
        return [known[key] for key in keys]

    @cached_property
    def _reader(self) -> T5Reader:
        return self._open_reader(self._names.sentiment, self._device)

    @cached_property
    def _vlm_reader(self) -> VlmReader:
        return VlmReader(self._names.vlm, self._device)
