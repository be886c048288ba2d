"""The teachers together: one finds the aspects, another judges each, and other models advise."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from labeler.backends.inputs import FeatureCache, Lesson, ModelInput, Target
from labeler.backends.protocols import SpanTeacher
from labeler.backends.teachers.advice import AdvisedLabels, AdvisedSpans
from labeler.backends.teachers.probe import SpanProbe
from labeler.backends.teachers.readings import Readings
from labeler.backends.teachers.sentiments import MOST_LABELS, SentimentTeacher
from labeler.backends.teachers.spans import chance_of_another, likeliest_spans
from labeler.backends.teachers.taggers import TunedTaggers
from labeler.backends.teachers.word_states import WordStates
from labeler.core.posts import Post, Span
from labeler.core.predictions import Distribution, PredictedAspect, Prediction
from labeler.core.progress import Progress, silent
from labeler.core.words import word_spans
from labeler.settings import Settings

_SECOND_OPINION = 0.4  # below a half, so that the label stays the likeliest


class Teachers:
    """A `Predictor` made of a span teacher and a label teacher, both fitted to `labelled`.

    They learn in a moment, unless `fine_tunes` asks for the taggers, which take minutes.
    No network is loaded until it has something new to read.
    """

    def __init__(
        self,
        settings: Settings,
        cache: FeatureCache,
        labelled: Sequence[ModelInput] = (),
        progress: Progress = silent,
        *,
        fine_tunes: bool = False,
    ) -> None:
        self._settings = settings
        states, readings = WordStates(settings, cache), Readings(settings, cache, progress)
        self._probe = SpanProbe(states, settings.scheme.aspects, announces=True)
        spans: SpanTeacher = self._probe
        if fine_tunes and labelled:
            spans = TunedTaggers(settings, cache, progress)
        self._spans = AdvisedSpans(spans, lambda: SpanProbe(states, settings.scheme.aspects))
        # A source with bad spans seldom meets a label's span, so its sentiments go untested.
        first_weight = self._spans.weight_of if settings.labelling.finds_spans else None
        self._sentiment = AdvisedLabels(
            SentimentTeacher(readings), lambda: SentimentTeacher(readings), first_weight
        )
        self._sentiment.labels = settings.labelling.labels
        self.fit(labelled)

    def fit(self, labelled: Sequence[ModelInput], sample: Sequence[str] = ()) -> None:
        """Start again from these labels. `sample` has typical texts of the project."""
        self.image_encoder = self._settings.teacher_image_encoder if labelled else None
        self._probe.sample = sample
        self._spans.fit(labelled)
        self._sentiment.fit(labelled)

    def predict(self, items: Sequence[ModelInput]) -> list[Prediction]:
        return [lesson.answer for lesson in self.teach(items)]

    def judge(
        self, items: Sequence[ModelInput], spans: Sequence[Sequence[Span]]
    ) -> list[Prediction]:
        """The sentiments of exactly these spans."""
        return self._judged(items, [dict.fromkeys(each, 1.0) for each in spans])

    def teach(self, items: Sequence[ModelInput]) -> list[Lesson]:
        """One lesson per item, in order."""
        task = self._settings.labelling
        if not task.finds_spans:
            given = [task.spans_to_judge(item.post) for item in items]
            return [*map(Lesson, items, self.judge(items, given), strict=True)]
        posts = [item.post for item in items]
        tags = self._spans.tags(items)
        paths = [*map(likeliest_spans, tags)]
        judged = self._judged(items, [*map(_spans, posts, paths, strict=True)])
        answers = (
            replace(each, missed=chance_of_another(belief, path))
            for each, belief, path in zip(judged, tags, paths, strict=True)
        )
        return [*map(Lesson, items, answers, tags, strict=True)]

    def with_second_opinion(self, labels: Sequence[Lesson]) -> list[Lesson]:
        """Mix the teacher's view into each sentiment. It shows which labels were close calls."""
        heard = labels[:MOST_LABELS]
        views = self.judge([x.item for x in heard], [x.answer.spans for x in heard])

        def mixed(label: PredictedAspect, view: PredictedAspect) -> PredictedAspect:
            own, other = label.probabilities, view.probabilities
            both = {x: own[x] + _SECOND_OPINION * (p - own[x]) for x, p in other.items()}
            return replace(label, probabilities=both)

        softened = (
            replace(
                x, answer=Prediction(tuple(map(mixed, x.answer.aspects, view.aspects, strict=True)))
            )
            for x, view in zip(heard, views, strict=True)
        )
        return [*softened, *labels[len(heard) :]]

    def _judged(
        self, items: Sequence[ModelInput], found: Sequence[Mapping[Span, float]]
    ) -> list[Prediction]:
        """`found` has each item's spans, with the confidence in each."""
        spans = [[*each] for each in found]
        verdicts: list[list[Distribution]] = [[{} for _ in each] for each in spans]
        if self._settings.labelling.judges_sentiment:
            verdicts = [
                [
                    dict(zip(self._settings.labelling.labels, row, strict=True))
                    for row in each.tolist()
                ]
                for each in self._sentiment.verdicts(items, [[*map(Target, x)] for x in spans])
            ]
        return [
            Prediction(
                tuple(PredictedAspect(*x, y, sure[x]) for x, y in zip(sure, each, strict=True))
            )
            for sure, each in zip(found, verdicts, strict=True)
        ]


def _spans(post: Post, path: Sequence[tuple[range, float]]) -> dict[Span, float]:
    words = word_spans(post.text)
    return {
        Span(words[each[0]].start, words[each[-1]].end): confidence for each, confidence in path
    }
