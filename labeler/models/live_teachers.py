"""The teachers that serve. They learn again whenever the project's labels change."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from labeler.backends.inputs import ModelInput
from labeler.core.posts import Post, Role, digest
from labeler.models.features import FeatureSource
from labeler.store import posts, suggestions
from labeler.store.posts import LabelledPost
from labeler.workspace import Workspace

if TYPE_CHECKING:
    from labeler.backends.teachers.panel import Teachers

_NEWEST_LABELS = 100
_MOST_LABELS = 400  # so that they learn in about a second; GMP learns from all
_SAMPLE_POSTS = 128
_STAGE_GROWTH = 1.4


class LiveTeachers:
    def __init__(self, workspace: Workspace, features: FeatureSource) -> None:
        self._workspace = workspace
        self._features = features
        self._labelled: list[Post] = []
        self._answered: list[ModelInput] = []
        self._last_advice = 0
        self._teachers: Teachers | None = None
        self._fitted_to = ""
        self.taught_by = ""
        """Changes with each label, and each answer of another model.

        Its `stage_of` changes only as the labels, or the answers on the pool, grow by 40%.
        """

    def take_labels(self, most_new: int | None = None) -> int:
        """Take the current labels, the newest first. Return how many `most_new` left out."""
        settings = self._workspace.settings
        with self._workspace.database.read() as connection:
            every = posts.labelled_posts(connection, Role.TRAIN)
            chosen = _chosen(every)
            known = {post.id for post in self._labelled}
            new = [each for each in chosen if each not in known]
            left_out = set() if most_new is None else {*new[most_new:]}
            taken = posts.posts_by_id(connection, (x for x in chosen if x not in left_out))
            advisers, last_advice = suggestions.sources(connection), suggestions.last_id(connection)
        self._labelled = [*taken.values()]
        if most_new != 0 and last_advice != self._last_advice:
            self._take_answers()
            self._last_advice = last_advice
        steps = round(math.log(1 + len(every) - len(left_out), _STAGE_GROWTH))
        stage = digest(
            settings.labelling,
            settings.teachers,
            settings.scheme.aspects,
            advisers,
            steps,
            len(self._answered),
        )
        labels = digest(last_advice, *((x.text, x.aspects) for x in self._labelled))
        self.taught_by = f"{stage} {labels}"
        return len(left_out)

    def teachers(self) -> Teachers:
        from labeler.backends.teachers.panel import Teachers

        settings = self._workspace.settings
        if self._teachers is None:
            self._teachers = Teachers(settings, self._features.cached)
        if self._fitted_to != self.taught_by:
            items = self._features.inputs(self._labelled, settings.teacher_image_encoder)
            self._teachers.fit(
                items, [post.text for post in self._pool(_SAMPLE_POSTS)], self._answered
            )
            self._fitted_to = self.taught_by
        return self._teachers

    def read_labels(self) -> None:
        """Do now the reading that the next prediction would wait for."""
        teachers = self.teachers()
        some = [post for post in self._labelled if post.aspects][:1]
        teachers.predict(self._features.inputs(some, teachers.image_encoder))

    def _take_answers(self) -> None:
        """Learning other models' answers takes a while, so it waits until many have changed."""
        pool = self._pool(self._workspace.settings.teachers.pool_size)
        answered = [x for x in self._features.with_advice(map(ModelInput, pool)) if x.advice]
        old, new = (
            {(x.post.text, *answer) for x in each for answer in x.advice.items()}
            for each in (self._answered, answered)
        )
        if len(old ^ new) > (_STAGE_GROWTH - 1) * len(old):
            self._answered = answered

    def _pool(self, size: int) -> list[Post]:
        with self._workspace.database.read() as connection:
            post_ids = posts.pool_ids(connection, size, apart_from=())
            return [*posts.posts_by_id(connection, post_ids).values()]


def _chosen(oldest_first: Sequence[LabelledPost]) -> list[str]:
    """The newest labels, then a random sample of the others, since a file may come sorted."""
    post_ids = [each.post_id for each in reversed(oldest_first)]
    older = sorted(post_ids[_NEWEST_LABELS:], key=digest)
    return [*post_ids[:_NEWEST_LABELS], *older][:_MOST_LABELS]
