"""The four tasks. All that differs between them is here, and other modules ask for it by name."""

from collections.abc import Iterable
from dataclasses import replace
from enum import StrEnum

from labeler.core.posts import Aspect, Post, Span
from labeler.core.scheme import NO_ASPECTS, ONLY_SPANS, SCHEME, Sentiment

UNDECIDED = "Undecided"


class Task(StrEnum):
    """What annotators label and the model predicts. The acronyms are the GMP paper's."""

    JMASA = "jmasa"
    """Aspects and their sentiments."""
    MATE = "mate"
    """Aspects alone."""
    MASC = "masc"
    """The sentiments of aspects that come with the post."""
    SENTENCE = "sentence"
    """One sentiment for the post. It is held as one aspect that spans the whole text."""

    @property
    def finds_spans(self) -> bool:
        return self in (Task.JMASA, Task.MATE)

    @property
    def spans_are_given(self) -> bool:
        return self is Task.MASC

    @property
    def labels_whole_post(self) -> bool:
        return self is Task.SENTENCE

    @property
    def judges_sentiment(self) -> bool:
        return self is not Task.MATE

    @property
    def labels(self) -> tuple[Sentiment, ...]:
        return SCHEME.labels if self.judges_sentiment else ()

    @property
    def bare_span_label(self) -> str | None:
        """Label Studio's name for a span with no sentiment, in the tasks that can have one."""
        return {Task.MATE: "Aspect", Task.MASC: UNDECIDED}.get(self)

    @property
    def control_tag(self) -> str:
        """The kind of Label Studio tag with which annotators answer."""
        return "Choices" if self.labels_whole_post else "Labels"

    @property
    def label_field(self) -> str:
        """The key or column that holds a post's label in a file."""
        return "sentiment" if self.labels_whole_post else "aspects"

    @property
    def measure(self) -> str:
        """The name of the score by which models are compared."""
        return "F1" if self.finds_spans else "accuracy"

    @property
    def with_spans_known(self) -> "Task":
        """The task that is left once the spans have been found."""
        return Task.MASC if self is Task.JMASA else self

    def combinations(self, labelled: Iterable[str]) -> list[str]:
        """Those that a quota such as `16` asks for. `labelled` are the ones that labels have."""
        if not self.judges_sentiment:  # a label has sentiments only if it was imported with them
            return sorted({*labelled} - {NO_ASPECTS}) or [ONLY_SPANS]
        return [*map(str, self.labels)] if self.labels_whole_post else SCHEME.combinations

    def spans_to_judge(self, post: Post) -> tuple[Span, ...]:
        """Where the task does not find them itself."""
        return (post.whole_span,) if self.labels_whole_post else post.given_spans

    def without_label(self, post: Post) -> Post:
        return replace(post, aspects=None, spans=post.given_spans if self.spans_are_given else ())

    def check_label(self, post: Post, aspects: tuple[Aspect, ...]) -> None:
        """Raises ValueError, with the reason, unless `aspects` are a label for this task."""
        if self.judges_sentiment and not all(each.sentiment for each in aspects):
            raise ValueError("an aspect has no sentiment")
        if self.labels_whole_post and [x.span for x in aspects] != [post.whole_span]:
            raise ValueError("it labels aspects, and not the post as a whole")
        if self.spans_are_given and post.spans and tuple(x.span for x in aspects) != post.spans:
            raise ValueError("its spans are not the ones that came with the post")
