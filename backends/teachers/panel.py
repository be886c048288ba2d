"""The teachers together: two taggers find the aspects, and T5 judges each."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import groupby, repeat

import numpy as np

from labeler.backends.fitting import seeded
from labeler.backends.inputs import FeatureCache, Features, Lesson, ModelInput
from labeler.backends.teachers.reading import Reader, question_about
from labeler.backends.teachers.sentiment import Judge, contrasted
from labeler.backends.teachers.spans import Tagger, likeliest_spans
from labeler.backends.words import Tag, word_spans
from labeler.errors import LabelerError
from labeler.posts import Post, Sentiment, Span, digest
from labeler.predictions import PredictedAspect, Prediction
from labeler.progress import Progress, silent
from labeler.settings import Settings

_JUDGE_POSTS = 2500
_CHUNK = 256
_SECOND_OPINION = 0.4  # below a half, so that the label stays the likeliest


class Teachers:
    """They read only the text. With no labels they are the entity tagger and T5's own answers.

    Each is loaded, and adapted to `labelled`, only once the cache lacks something of its.
    """

    image_encoder = None

    def __init__(
        self,
        settings: Settings,
        cache: FeatureCache,
        labelled: Sequence[Post] = (),
        progress: Progress = silent,
    ) -> None:
        self._settings = settings
        self._names = settings.teachers
        self._cache = cache
        self._labelled = labelled
        self._progress = progress

    def predict(self, items: Sequence[ModelInput]) -> list[Prediction]:
        return [lesson.answer for lesson in self.teach([item.post for item in items])]

    def teach(self, posts: Sequence[Post]) -> list[Lesson]:
        """One lesson per post, in order."""
        tags: Sequence[Features | None] = [None] * len(posts)
        found = [[(span, 1.0) for span in post.given_spans] for post in posts]
        if self._settings.task.finds_spans:
            tags = agreed = self._tags(posts)
            found = [_spans(post, each) for post, each in zip(posts, agreed, strict=True)]

        pairs = zip(posts, found, strict=True)
        verdicts = self._verdicts([(post, span) for post, spans in pairs for span, _ in spans])
        return [
            Lesson(
                ModelInput(post),
                Prediction(tuple(PredictedAspect(*x, next(verdicts), sure) for x, sure in spans)),
                each,
            )
            for post, spans, each in zip(posts, found, tags, strict=True)
        ]

    def with_second_opinion(self, labels: Sequence[Lesson]) -> list[Lesson]:
        """Mix the judge's view into each sentiment. It shows which labels were close calls."""
        heard = labels[:_JUDGE_POSTS]
        verdicts = self._verdicts([(x.item.post, y.span) for x in heard for y in x.answer.aspects])

        def mixed(aspect: PredictedAspect) -> PredictedAspect:
            own = aspect.probabilities
            both = {x: own[x] + _SECOND_OPINION * (p - own[x]) for x, p in next(verdicts).items()}
            return replace(aspect, probabilities=both)

        answers = (Prediction(tuple(map(mixed, each.answer.aspects))) for each in heard)
        softened = (replace(x, answer=y) for x, y in zip(heard, answers, strict=True))
        return [*softened, *labels[len(heard) :]]

    def _verdicts(self, asked: Sequence[tuple[Post, Span]]) -> Iterator[Mapping[Sentiment, float]]:
        if not self._settings.task.judges_sentiment:
            return repeat({})
        return iter(self._judge.judge(self._readings(asked)))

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

    @cached_property
    def _reader(self) -> Reader:
        return Reader(self._names.sentiment, self._settings.model.device)

    @cached_property
    def _judge(self) -> Judge:
        answered = [
            ((post, aspect.span), aspect.sentiment)
            for post in self._labelled[:_JUDGE_POSTS]
            for aspect in post.aspects or ()
            if aspect.sentiment
        ]
        judge = Judge()
        if answered:
            asked, sentiments = zip(*answered, strict=True)
            judge.adapt(self._readings(asked), sentiments)
        return judge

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
        known = self._cache(origin, keys, tag, _CHUNK, "Finding aspects", self._progress)
        return [known[digest(post.text)].reshape(-1, len(Tag)) for post in posts]

    def _readings(self, asked: Sequence[tuple[Post, Span]]) -> list[Features]:
        questions = [question_about(post.text, span) for post, span in asked]
        by_key = {digest(*each): each for each in questions}

        def read(missing: Sequence[str]) -> dict[str, Features]:
            return dict(zip(missing, self._reader.read([by_key[x] for x in missing]), strict=True))

        keys = sorted(by_key, key=lambda key: len(by_key[key].text))
        name = self._names.sentiment
        known = self._cache(name, keys, read, _CHUNK, "Judging sentiments", self._progress)
        readings = (known[digest(*each)] for each in questions)
        by_post = ([next(readings) for _ in same] for _, same in groupby(asked, lambda x: id(x[0])))
        return [row for rows in by_post for row in (contrasted(rows) if self._labelled else rows)]


def _spans(post: Post, tags: Features) -> list[tuple[Span, float]]:
    words = word_spans(post.text)
    return [
        (Span(words[each[0]].start, words[each[-1]].end), confidence)
        for each, confidence in likeliest_spans(tags)
    ]
