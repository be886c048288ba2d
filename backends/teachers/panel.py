"""The teachers together: they find the aspects, sort and judge them, and other models advise."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from labeler.backends.gmp.verdicts import Verdict, aspects_of, chance_of_more
from labeler.backends.inputs import FeatureCache, Features, Lesson, ModelInput, Target
from labeler.backends.protocols import SpanTeacher
from labeler.backends.teachers.advice import AdvisedLabels, AdvisedSlots, AdvisedSpans
from labeler.backends.teachers.categories import COUNTS, HowManyCategories, SlotProbe, WhichCategory
from labeler.backends.teachers.probe import SpanProbe
from labeler.backends.teachers.readings import Readings
from labeler.backends.teachers.sentiments import MOST_LABELS, SentimentTeacher
from labeler.backends.teachers.slots import Slots
from labeler.backends.teachers.spans import chance_of_another, likeliest_spans
from labeler.backends.teachers.students import Students
from labeler.backends.teachers.taggers import TunedTaggers
from labeler.backends.teachers.word_states import WordStates
from labeler.core.posts import IMPLICIT, Post, Span
from labeler.core.predictions import PredictedAspect, Prediction
from labeler.core.progress import Progress, silent
from labeler.core.tasks import TaskKind
from labeler.core.words import word_spans
from labeler.settings import Settings

_SECOND_OPINION = 0.4  # below a half, so that the label stays the likeliest


class Teachers:
    """A `Predictor` made of the teachers of spans, categories and labels, fitted to `labelled`.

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
        self._task = task = settings.labelling
        states, readings = WordStates(settings, cache), Readings(settings, cache, progress)
        self._students, self._slots = Students(cache), Slots(states, settings)

        new_probe = partial(SpanProbe, states, self._students, settings.scheme.aspects)
        self._probe = new_probe(announces=True)
        spans: SpanTeacher = self._probe
        if fine_tunes and labelled:
            spans = TunedTaggers(new_probe(), settings, cache, progress)
        self._spans = AdvisedSpans(spans, new_probe)
        # A source with bad spans seldom meets a label's span, so the rest of it goes untested.
        first_weight = self._spans.weight_of if task.finds_spans else None
        self._labels = AdvisedLabels(partial(SentimentTeacher, readings), task.labels, first_weight)

        def advised(kind: type[SlotProbe]) -> AdvisedSlots:
            new = partial(kind, self._slots, self._students)
            return AdvisedSlots(new(), new, first_weight)

        self._which, self._how_many = advised(WhichCategory), advised(HowManyCategories)
        self.fit(labelled)

    def fit(
        self,
        labelled: Sequence[ModelInput],
        sample: Sequence[str] = (),
        answered: Sequence[ModelInput] = (),
    ) -> None:
        """Start again from these labels. `sample` has typical texts of the project.

        The `advice` of the `answered` posts is learnt too, for the sake of posts that have none.
        """
        self.image_encoder = self._settings.teacher_image_encoder if labelled else None
        self._probe.sample = sample
        self._slots.take_sample(sample or [item.post.text for item in labelled])
        self._students.take(answered)
        for teacher in (self._spans, self._which, self._how_many, self._labels):
            teacher.fit(labelled)

    def predict(self, items: Sequence[ModelInput]) -> list[Prediction]:
        return [lesson.answer for lesson in self.teach(items)]

    def judge(
        self, items: Sequence[ModelInput], spans: Sequence[Sequence[Span]]
    ) -> list[Prediction]:
        """The labels and categories of exactly these spans, or of a sentence project's posts."""
        found = [dict.fromkeys(each, 1.0) for each in spans]
        implicit = self._task.has_implicit and not self._task.has_spans
        return self.relabelled(items, self._categorised(items, found, implicit=implicit))

    def teach(self, items: Sequence[ModelInput]) -> list[Lesson]:
        """One lesson per item, in order."""
        if not self._task.finds_spans:
            given = [self._task.spans_to_judge(item.post) for item in items]
            return [*map(Lesson, items, self.judge(items, given), strict=True)]
        tags = self._spans.tags(items)
        paths = [*map(likeliest_spans, tags)]
        found = [_spans(item.post, path) for item, path in zip(items, paths, strict=True)]
        judged = self.relabelled(items, self._categorised(items, found, implicit=True))
        answers = (
            replace(each, missed=1 - (1 - each.missed) * (1 - chance_of_another(belief, path)))
            for each, belief, path in zip(judged, tags, paths, strict=True)
        )
        return [*map(Lesson, items, answers, tags, strict=True)]

    def with_second_opinion(self, labels: Sequence[Lesson]) -> list[Lesson]:
        """Mix the teacher's view into each sentiment. It shows which labels were close calls."""
        heard = labels[:MOST_LABELS]
        views = self.relabelled([x.item for x in heard], [x.answer for x in heard])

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

    def relabelled(
        self, items: Sequence[ModelInput], answers: Sequence[Prediction]
    ) -> list[Prediction]:
        """The same aspects, in the same categories, with the label teacher's view of each."""
        if not self._task.judges_sentiment:
            return [*answers]

        def labelled(aspect: PredictedAspect, row: Features) -> PredictedAspect:
            chances = dict(zip(self._task.labels, row.tolist(), strict=True))
            return replace(aspect, probabilities=chances)

        targets = [[Target(x.span, x.category) for x in each.aspects] for each in answers]
        return [
            replace(answer, aspects=tuple(map(labelled, answer.aspects, rows, strict=True)))
            for answer, rows in zip(answers, self._labels.verdicts(items, targets), strict=True)
        ]

    def _categorised(
        self, items: Sequence[ModelInput], found: Sequence[Mapping[Span, float]], *, implicit: bool
    ) -> list[Prediction]:
        """Aspects that have no labels yet. `found` has each item's spans, with their confidence."""
        if not self._task.categories:
            return [
                Prediction(tuple(PredictedAspect(*span, {}, sure) for span, sure in each.items()))
                for each in found
            ]
        unjudged = replace(self._task, kind=TaskKind.MATE)

        def prediction(
            spans: Mapping[Span, float], which: Features, counts: Features
        ) -> Prediction:
            # A span that is torn between two categories gets one, unless it is likely to have two.
            expected = np.append(counts[:-1].argmax(1), counts[-1] @ COUNTS)
            chances = (which * expected[:, None]).clip(max=1)
            *verdicts, rest = (Verdict(row, np.empty((len(row), 0))) for row in chances)
            aspects = [
                aspect
                for (span, sure), verdict in zip(spans.items(), verdicts, strict=True)
                for aspect in aspects_of(span, verdict, unjudged, sure)
            ]
            if not implicit:
                return Prediction(tuple(aspects))
            unnamed = aspects_of(IMPLICIT, rest, unjudged)
            return Prediction((*aspects, *unnamed), chance_of_more(rest, unnamed))

        asked = items, [[*each] for each in found]
        which, counts = self._which.chances(*asked), self._how_many.chances(*asked)
        return [*map(prediction, found, which, counts, strict=True)]


def _spans(post: Post, path: Sequence[tuple[range, float]]) -> dict[Span, float]:
    words = word_spans(post.text)
    return {
        Span(words[each[0]].start, words[each[-1]].end): confidence for each, confidence in path
    }
