"""The teachers together: two taggers find the aspects, and T5 judges each."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from labeler.backends.fitting import seeded
from labeler.backends.inputs import FeatureCache, Features, Lesson, ModelInput
from labeler.backends.teachers.sentiments import MOST_LABELS, SentimentTeacher
from labeler.backends.teachers.spans import Tagger, chance_of_another, likeliest_spans
from labeler.backends.teachers.t5 import T5Reader
from labeler.backends.words import Tag
from labeler.core.errors import LabelerError
from labeler.core.posts import Post, Span, digest, word_spans
from labeler.core.predictions import Distribution, PredictedAspect, Prediction
from labeler.core.progress import Progress, silent
from labeler.settings import Settings

CHUNK = 256
_SECOND_OPINION = 0.4  # below a half, so that the label stays the likeliest


class Teachers:
    """With no labels they are the entity tagger and T5's own answers.

    Each is loaded, and adapted to `labelled`, only once the cache lacks something of its.
    """

    image_encoder: str | None = None
    _open_reader: Callable[[str, str], T5Reader] = T5Reader

    def __init__(
        self,
        settings: Settings,
        cache: FeatureCache,
        labelled: Sequence[ModelInput] = (),
        progress: Progress = silent,
    ) -> None:
        self._settings = settings
        self._names = settings.teachers
        self._cache = cache
        self._labelled = [item.post for item in labelled]
        self._progress = progress
        self._sentiment = SentimentTeacher(settings, cache, labelled, progress, self._open_reader)

    def predict(self, items: Sequence[ModelInput]) -> list[Prediction]:
        return [lesson.answer for lesson in self.teach(items)]

    def judge(
        self, items: Sequence[ModelInput], spans: Sequence[Sequence[Span]]
    ) -> list[Prediction]:
        """The sentiments of exactly these spans."""
        return self._judged(items, [dict.fromkeys(each, 1.0) for each in spans])

    def teach(self, items: Sequence[ModelInput]) -> list[Lesson]:
        """One lesson per item, in order."""
        task = self._settings.task
        if not task.finds_spans:
            given = [task.spans_to_judge(item.post) for item in items]
            return [*map(Lesson, items, self.judge(items, given))]
        posts = [item.post for item in items]
        tags = self._tags(posts)
        paths = [*map(likeliest_spans, tags)]
        judged = self._judged(items, [*map(_spans, posts, paths)])
        answers = (
            replace(each, missed=chance_of_another(belief, path))
            for each, belief, path in zip(judged, tags, paths, strict=True)
        )
        return [*map(Lesson, items, answers, tags)]

    def with_second_opinion(self, labels: Sequence[Lesson]) -> list[Lesson]:
        """Mix the judge's view into each sentiment. It shows which labels were close calls."""
        heard = labels[:MOST_LABELS]
        views = self.judge([x.item for x in heard], [x.answer.spans for x in heard])

        def mixed(label: PredictedAspect, view: PredictedAspect) -> PredictedAspect:
            own, other = label.probabilities, view.probabilities
            both = {x: own[x] + _SECOND_OPINION * (p - own[x]) for x, p in other.items()}
            return replace(label, probabilities=both)

        softened = (
            replace(x, answer=Prediction(tuple(map(mixed, x.answer.aspects, view.aspects))))
            for x, view in zip(heard, views, strict=True)
        )
        return [*softened, *labels[len(heard) :]]

    def _judged(
        self, items: Sequence[ModelInput], found: Sequence[Mapping[Span, float]]
    ) -> list[Prediction]:
        """`found` has each item's spans, with the confidence in each."""
        spans = [[*each] for each in found]
        verdicts: list[list[Distribution]] = [[{} for _ in each] for each in spans]
        if self._settings.task.judges_sentiment:
            verdicts = self._sentiment.verdicts(items, spans)
        return [
            Prediction(
                tuple(PredictedAspect(*x, y, sure[x]) for x, y in zip(sure, each, strict=True))
            )
            for sure, each in zip(found, verdicts, strict=True)
        ]

    @cached_property
    def _taggers(self) -> list[Tagger]:
        device, seed = self._settings.model.device, self._settings.training.seed
        taggers = [Tagger(self._names.entity_tagger, "teachers.entity_tagger", device)]
        if not taggers[0].is_pretrained:
            raise LabelerError(
                f"Setting teachers.entity_tagger: {self._names.entity_tagger} has no B, I and O "
                "tags. Name a model that was trained to tag named entities."
            )
        if self._labelled:
            with seeded(seed):
                taggers.append(Tagger(self._names.tagger, "teachers.tagger", device))
                for tagger in taggers:
                    tagger.adapt(self._labelled, seed, self._progress)
        return taggers

    def _tags(self, posts: Sequence[Post]) -> list[Features]:
        """The taggers' mean belief. It is cached under everything that they were made from."""
        origin = self._names.entity_tagger
        if self._labelled:
            spans = [(post.text, post.given_spans) for post in self._labelled]
            origin += f" {self._names.tagger} {digest(self._settings.training.seed, spans)}"
        texts = {digest(post.text): post.text for post in posts}

        def tag(missing: Sequence[str]) -> dict[str, Features]:
            opinions = [tagger.tag([texts[key] for key in missing]) for tagger in self._taggers]
            return {key: np.mean(each, 0) for key, *each in zip(missing, *opinions, strict=True)}

        keys = sorted(texts, key=lambda key: len(texts[key]))
        known = self._cache(origin, keys, tag, CHUNK, "Finding aspects", self._progress)
        return [known[digest(post.text)].reshape(-1, len(Tag)) for post in posts]


def _spans(post: Post, path: Sequence[tuple[range, float]]) -> dict[Span, float]:
    words = word_spans(post.text)
    return {
        Span(words[each[0]].start, words[each[-1]].end): confidence for each, confidence in path
    }
