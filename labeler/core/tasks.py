"""The four tasks. All that differs between them is here, and other modules ask for it by name."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import ClassVar

from labeler.core.posts import Aspect, Post, Span, explicit_spans
from labeler.core.scheme import NO_ASPECTS, ONLY_SPANS, Label, Scheme

UNDECIDED = "Undecided"


class TaskKind(StrEnum):
    """The acronyms are the GMP paper's."""

    JMASA = "jmasa"
    """Aspects and their sentiments."""
    MATE = "mate"
    """Aspects alone."""
    MASC = "masc"
    """The sentiments of aspects that come with the post."""
    SENTENCE = "sentence"
    """One sentiment for the post, held as one aspect that spans the whole text.

    With categories it is a sentiment for each category that applies, held as implicit aspects.
    """


@dataclass(frozen=True)
class Task:
    """What annotators label and the model predicts, and in which scheme."""

    kind: TaskKind
    scheme: Scheme = Scheme()  # noqa: RUF009 (it is frozen)

    # Each kind in the default scheme.
    JMASA: ClassVar[Task]
    MATE: ClassVar[Task]
    MASC: ClassVar[Task]
    SENTENCE: ClassVar[Task]

    def __str__(self) -> str:
        return str(self.kind)

    @property
    def finds_spans(self) -> bool:
        return self.kind in (TaskKind.JMASA, TaskKind.MATE)

    @property
    def spans_are_given(self) -> bool:
        return self.kind is TaskKind.MASC

    @property
    def has_spans(self) -> bool:
        """Whether annotators see marks in the text."""
        return self.kind is not TaskKind.SENTENCE

    @property
    def labels_whole_post(self) -> bool:
        """Whether a post has exactly one label."""
        return not self.has_spans and not self.categories

    @property
    def has_implicit(self) -> bool:
        """Whether an aspect may be a category alone, with no words to point at."""
        return bool(self.categories) and not self.spans_are_given

    @property
    def finds_aspects(self) -> bool:
        """Whether the number of a post's aspects is part of the answer."""
        return self.finds_spans or self.has_implicit

    @property
    def judges_sentiment(self) -> bool:
        return self.kind is not TaskKind.MATE

    @property
    def labels(self) -> tuple[Label, ...]:
        return self.scheme.labels if self.judges_sentiment else ()

    @property
    def categories(self) -> tuple[str, ...]:
        return self.scheme.categories

    @property
    def bare_span_label(self) -> str | None:
        """Label Studio's name for a span with no sentiment, in the tasks that can have one."""
        return {TaskKind.MATE: "Aspect", TaskKind.MASC: UNDECIDED}.get(self.kind)

    @property
    def control_tag(self) -> str:
        """The kind of Label Studio tag with which annotators answer."""
        return "Labels" if self.has_spans else "Choices"

    @property
    def label_field(self) -> str:
        """The key or column that holds a post's label in a file."""
        return "sentiment" if self.labels_whole_post else "aspects"

    @property
    def measure(self) -> str:
        """The name of the score by which models are compared."""
        return "F1" if self.finds_aspects or self.categories else "accuracy"

    @property
    def with_spans_known(self) -> Task:
        """The task that is left once the spans have been found."""
        return replace(self, kind=TaskKind.MASC) if self.kind is TaskKind.JMASA else self

    def combinations(self, labelled: Iterable[str]) -> list[str]:
        """Those that a quota such as `16` asks for. `labelled` are the ones that labels have."""
        if not self.judges_sentiment:  # a label has sentiments only if it was imported with them
            return sorted({*labelled} - {NO_ASPECTS}) or [ONLY_SPANS]
        return [*map(str, self.labels)] if self.labels_whole_post else self.scheme.combinations

    def spans_to_judge(self, post: Post) -> tuple[Span, ...]:
        """Where the task does not find them itself."""
        if self.labels_whole_post:
            return (post.whole_span,)
        return post.given_spans if self.has_spans else ()

    def without_label(self, post: Post) -> Post:
        return replace(post, aspects=None, spans=post.given_spans if self.spans_are_given else ())

    def check_label(self, post: Post, aspects: tuple[Aspect, ...]) -> None:
        """Raises ValueError, with the reason, unless `aspects` are a label for this task.

        A span may lack a category, since it may have been labelled before there were any.
        """
        if self.judges_sentiment and not all(each.sentiment for each in aspects):
            raise ValueError("an aspect has no sentiment")
        if any(x.is_implicit and not (x.category and self.has_implicit) for x in aspects):
            raise ValueError("an aspect has no words" + " and no category" * self.has_implicit)
        spans = explicit_spans(aspects)
        if self.labels_whole_post and [x.span for x in aspects] != [post.whole_span]:
            raise ValueError("it labels aspects, and not the post as a whole")
        if not self.has_spans and spans not in ((), (post.whole_span,)):
            raise ValueError("it labels spans, and not the post's categories")
        if self.spans_are_given and post.spans and spans != post.spans:
            raise ValueError("its spans are not the ones that came with the post")


Task.JMASA, Task.MATE, Task.MASC, Task.SENTENCE = map(Task, TaskKind)
