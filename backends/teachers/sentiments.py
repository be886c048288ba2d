"""From aspects to the sentiment teacher's verdicts, by way of cached readings."""

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import islice

from labeler.backends.inputs import FeatureCache, Features, ModelInput, Request
from labeler.backends.teachers.regression import T5_BIAS, Evidence, Regression, contrasted
from labeler.backends.teachers.t5 import Question, T5Reader, question_about, question_about_whole
from labeler.backends.vlm import VisionLanguageModel
from labeler.core.posts import Span, digest
from labeler.core.predictions import Distribution
from labeler.core.progress import Progress
from labeler.core.scheme import SCHEME
from labeler.pictures.decode import picture_digest
from labeler.settings import Settings

MOST_LABELS = 2500
_CHUNK = 256
_LOOKS = 16
_OPTIONS = [SCHEME.words[label].capitalize() for label in SCHEME.labels]
_ONE_WORD = " Answer with one word."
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
        progress: Progress,
        open_reader: Callable[[str, str], T5Reader] = T5Reader,
    ) -> None:
        self._open_reader = open_reader
        self._names = settings.teachers
        self._device = settings.model.device
        self._is_sentence = settings.task.labels_whole_post
        self._cache = cache
        self._labelled: Sequence[ModelInput] = ()
        self._progress = progress

    def fit(self, labelled: Sequence[ModelInput]) -> None:
        self._labelled = labelled[:MOST_LABELS]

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
            (self._question(item, span), item.post.picture_path)
            for item, each in pairs
            for span in each
        ]
        readings = iter(self._readings(asked))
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

    def _readings(self, asked: Sequence[tuple[Question, str | None]]) -> list[Features]:
        """`asked` has each question with its picture, which only `teachers.vlm` can see."""
        vlm = self._names.vlm
        keys = [
            digest(question.text, path and picture_digest(path)) if vlm else digest(*question)
            for question, path in asked
        ]
        by_key = dict(zip(keys, asked, strict=True))

        def read(missing: Sequence[str]) -> dict[str, Features]:
            new = [by_key[key] for key in missing]
            if vlm:
                rows = self._vlm.read([Request(x.text + _ONE_WORD, y) for x, y in new], _OPTIONS)
            else:
                rows = self._reader.read([question for question, _ in new])
            return dict(zip(missing, rows, strict=True))

        ordered = sorted(by_key, key=lambda key: len(by_key[key][0].text))
        name, size = (vlm, _LOOKS) if vlm else (self._names.sentiment, _CHUNK)
        known = self._cache(name, ordered, read, size, _ACTIVITY, self._progress)
        return [known[key] for key in keys]

    @cached_property
    def _reader(self) -> T5Reader:
        return self._open_reader(self._names.sentiment, self._device)

    @cached_property
    def _vlm(self) -> VisionLanguageModel:
        return VisionLanguageModel(self._names.vlm, "teachers.vlm", self._device)
