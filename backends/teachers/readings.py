"""What the label teacher's frozen model makes of each aspect. It is cached."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from labeler.backends.inputs import FeatureCache, Features, ModelInput, Target, judged_targets
from labeler.backends.teachers.questions import excerpt_of
from labeler.backends.teachers.readers import Reader, Shown, reader_for
from labeler.backends.teachers.regression import Regression, split_like
from labeler.backends.teachers.starter import prior, starter_posts
from labeler.core.posts import IMPLICIT, Aspect, Post, digest
from labeler.core.progress import Progress
from labeler.core.scheme import Label, Scheme, Sentiment
from labeler.core.tasks import Task
from labeler.settings import Settings

_CATEGORY_CHARACTERS = 100


class Readings:
    def __init__(self, settings: Settings, cache: FeatureCache, progress: Progress) -> None:
        self.task = settings.labelling
        self._settings = settings
        self._cache = cache
        self._progress = progress

    def rows(
        self,
        items: Sequence[ModelInput],
        targets: Sequence[Sequence[Target]],
        *,
        keep: bool = False,
    ) -> Features:
        """A row per target: the model's logit for each label, then its states.

        There must be at least one target.
        """
        return self._rows(self._reader, self.task, items, targets, keep)

    def prior(self) -> Regression | None:
        """What the starter set teaches about this scheme's labels, if anything."""
        of_sentiments = partial(
            prior, self.prior_name(), len(Sentiment), self.fit_prior, self._cache
        )
        leanings = self._reader.leanings(of_sentiments, self._read_names)
        return None if leanings is None else of_sentiments().for_classes(leanings)

    def prior_name(self) -> str:
        subject = "posts" if self.task.labels_whole_post else "aspects"
        return f"{subject} {self._settings.teachers.sentiment}"

    def fit_prior(self) -> Regression:
        """It is for the three sentiments, whatever the scheme."""
        reader, task = reader_for(self._settings, Scheme()), Task.MASC
        posts, penalties = starter_posts("both"), reader.starter_penalties
        if self.task.labels_whole_post:
            posts = [each for post in posts[::2] if (each := _labelled_as_a_whole(post))]
            task, penalties = Task.SENTENCE, reader.whole_post_penalties
        items, targets = [*map(ModelInput, posts)], [*map(judged_targets, posts)]
        rows = self._rows(reader, task, items, targets, False)
        untaught = Regression.untaught(rows, len(Sentiment))
        return untaught.fitted(rows, label_numbers(posts, tuple(Sentiment)), penalties)

    @cached_property
    def _reader(self) -> Reader:
        return reader_for(self._settings, self.task.scheme)

    def _rows(
        self,
        reader: Reader,
        task: Task,
        items: Sequence[ModelInput],
        targets: Sequence[Sequence[Target]],
        keep: bool,
    ) -> Features:
        pairs = zip(items, targets, strict=True)
        shown = [(x.post.text, each) for x, y in pairs for each in _shown(task, x, y)]
        by_post = split_like(self._read(reader, shown, keep), targets)
        return np.concatenate(reader.rows(by_post, self._read_names))

    def _read_names(self, names: Sequence[Shown]) -> Features:
        return self._read(self._reader, [("", each) for each in names], True)

    def _read(self, reader: Reader, shown: Sequence[tuple[str, Shown]], keep: bool) -> Features:
        """Each comes with the text of its post."""
        keys = [digest(text) + reader.key(each) for text, each in shown]
        by_key = {key: each for key, (_, each) in zip(keys, shown, strict=True)}

        def read(missing: Sequence[str]) -> dict[str, Features]:
            return dict(zip(missing, reader.read([by_key[key] for key in missing]), strict=True))

        ordered = sorted(by_key, key=lambda key: len(by_key[key].excerpt.text))
        size, activity = reader.chunk_size, "Judging sentiments"
        known = self._cache(reader.name, ordered, read, size, activity, self._progress, keep=keep)
        return np.stack([known[key] for key in keys])


def _shown(task: Task, item: ModelInput, targets: Sequence[Target]) -> Iterator[Shown]:
    """A category is named only where the span does not say what is meant."""
    post, scheme = item.post, task.scheme
    repeats = Counter(each.span for each in targets)
    for span, category in targets:
        topic = ""
        if category and (span == IMPLICIT or repeats[span] > 1):
            told = scheme.description(category)[:_CATEGORY_CHARACTERS]
            topic = scheme.word(category) + (f" ({told})" if told else "")
        words = span if task.has_spans and span != IMPLICIT else None
        yield Shown(excerpt_of(post.text, words, topic, item.context), post.picture_path)


def label_numbers(posts: Sequence[Post], labels: Sequence[Label]) -> list[int]:
    """The place of each aspect's label in `labels`, in the order of `judged_targets`."""
    aspects = (aspect for post in posts for aspect in post.aspects or ())
    return [labels.index(each.sentiment) for each in aspects if each.sentiment]


def _labelled_as_a_whole(post: Post) -> Post | None:
    """None unless all its aspects have the same sentiment."""
    sentiments = {aspect.sentiment for aspect in post.aspects or ()}
    if len(sentiments) != 1:
        return None
    return replace(post, aspects=(Aspect(*post.whole_span, *sentiments),))
