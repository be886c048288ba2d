"""What the corpus says: shares with intervals, and the aspects that are praised and criticised."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
from sqlalchemy import Connection

from labeler.core.blind_draw import Rows, blind_labels, many_cannot_be_drawn
from labeler.core.errors import LabelerError
from labeler.core.groups import Grouping, grouping
from labeler.core.posts import Role
from labeler.core.progress import Progress, silent
from labeler.core.questions import FEWEST_BLIND
from labeler.core.scheme import ONLY_SPANS
from labeler.core.shares import Basis, Estimate
from labeler.models.llm import ask_llm, due_for_asking, uses_llm
from labeler.models.pool_scores import score_in_chunks
from labeler.models.scoring import Scorer
from labeler.models.versions import serving_version
from labeler.report.accuracy import Accuracy, most_read, read_accuracy
from labeler.report.mentions import Mention, Mentions
from labeler.report.survey import Survey
from labeler.store import census, models, posts, predictions
from labeler.workspace import Workspace

_READ_BY_GMP = 10_000
_READ_FOR_REPORT = 1000
_CHUNK_POSTS = 64
_LISTED_COLUMNS = 30
_NEGLIGIBLE = 0.005


@dataclass(frozen=True, slots=True)
class Share:
    group: str | None
    """None for all posts."""
    category: str | None
    """None for an aspect of any category."""
    label: str
    share: float | None
    """The fraction of the group's posts with at least one such aspect. None if none was read."""
    low: float | None
    high: float | None
    """A 95% interval, where the `basis` is `corrected` or `counted`."""
    posts: int
    blind: int
    basis: Basis

    def __str__(self) -> str:
        if self.share is None:
            return "-"
        if self.low is None or self.high is None or self.basis is Basis.COUNTED:
            return f"{_points(self.share)}%"
        return f"{_points(self.share)}% ({_points(self.low)} to {_points(self.high)})"

    @property
    def is_negligible(self) -> bool:
        return self.share is None or self.share < _NEGLIGIBLE


def _points(fraction: float) -> str:
    """A rare label is not shown as absent."""
    return f"{100 * fraction:.{int(0.0005 <= fraction < 0.0095)}f}"


@dataclass(frozen=True, slots=True)
class Insights:
    model: str | None
    by: str | None
    by_date: bool
    posts: int
    """Without those that are set aside."""
    labelled: int
    read: int
    """Unlabelled posts whose predictions were used."""
    blind: int
    """Dev labels that were used as a random sample."""
    shares: list[Share]
    accuracy: Accuracy | None
    aspects: dict[str, list[Mention]]
    """Among the posts labelled or read: `praised` and `criticised`, `mentioned` in MATE, or
    `labelled X` for each label of a scheme that is not one of sentiments."""
    notes: list[str]
    """What was assumed, and how to get a better answer."""
    categories: list[Share] = field(default_factory=list)
    """The posts that mention each category with any label. Their `label` is `ASPECT`."""

    @property
    def groups(self) -> dict[str | None, list[Share]]:
        """Each group's shares of the labels, whatever the category."""
        found: dict[str | None, list[Share]] = {}
        for each in self.shares:
            if each.category is None:
                found.setdefault(each.group, []).append(each)
        return found

    @property
    def by_category(self) -> dict[str | None, list[tuple[Share, list[Share]]]]:
        """Each group's categories, the most mentioned first, each with its shares of the labels."""
        of_labels: dict[object, list[Share]] = {}
        for each in self.shares:
            if each.label != ONLY_SPANS:
                of_labels.setdefault((each.group, each.category), []).append(each)
        found: dict[str | None, list[tuple[Share, list[Share]]]] = {}
        for each in self.categories:
            labels = of_labels.get((each.group, each.category), [])
            found.setdefault(each.group, []).append((each, labels))
        return {x: sorted(y, key=lambda row: -(row[0].share or 0)) for x, y in found.items()}


def gather_insights(
    workspace: Workspace,
    scorer: Scorer,
    *,
    by: str | None = None,
    read: int | None = None,
    reads_pool: bool = True,
    dev_is_random: bool = False,
    progress: Progress = silent,
) -> Insights:
    """The model first reads the blind posts and, with `reads_pool`, a random `read` of the pool."""
    version = serving_version(workspace)
    most = read or most_read(workspace, version, afresh=reads_pool)
    with workspace.database.read() as connection:
        survey = Survey(
            connection, workspace.settings, column=by, dev_is_random=dev_is_random, by_category=True
        )
        if not len(survey.is_read):
            raise LabelerError("There are no posts yet. Add some with `labeler import FILE`.")
        groups = None if by is None else _grouping(connection, survey, by)
        size = most or (_READ_BY_GMP if reads_pool else _READ_FOR_REPORT)
        due = survey.ids_to_read(connection, size, reads_pool=reads_pool)
    if version == models.TEACHERS and reads_pool and uses_llm(workspace.settings):
        _ask_llm_about(workspace, due, progress)
    if version is not None:
        for done in score_in_chunks(workspace, scorer, version, due, _CHUNK_POSTS):
            progress("Reading a sample of the posts", done, len(due))
    mentions = Mentions(workspace.settings.labelling)
    with workspace.database.read() as connection:
        estimator = survey.estimator(connection, version, most, mentions.add_prediction)
        for post in posts.all_posts(connection, labelled_only=True):
            mentions.add_label(post)
        aspects = mentions.lists(posts.posts_by_id(connection, mentions.example_ids()))
        accuracy = read_accuracy(workspace, connection, dev_is_random=dev_is_random)
    by_group, labels = [*_rows_by_group(survey, groups)], survey.questions.labels
    shares = [
        share
        for name, rows in by_group
        for share in _shares(name, None, labels, len(rows), estimator.of(rows))
    ]
    categories = []
    for category, of_category in survey.category_estimators():
        for name, rows in by_group:
            columns = [*map(str, workspace.settings.labelling.labels), ONLY_SPANS]
            found = [*_shares(name, category, columns, len(rows), of_category.of(rows))]
            shares += found[: len(labels)]
            categories.append(found[-1])
    return Insights(
        model=None if version is None else models.model_name(version),
        by=by,
        by_date=bool(groups and groups.are_dates),
        posts=len(survey.is_read),
        labelled=int(survey.corpus.is_labelled.sum()),
        read=int(survey.is_read.sum()),
        blind=len(survey.blind) if estimator.corrects else 0,
        shares=shares,
        accuracy=accuracy,
        aspects=aspects,
        notes=[
            *filter(None, [groups and groups.note]),
            *_notes(survey, [x for x in shares if x.category is None], dev_is_random),
            *_category_notes(survey, shares[0].basis, categories),
        ],
        categories=categories,
    )


def _ask_llm_about(workspace: Workspace, post_ids: list[str], progress: Progress) -> None:
    """The blind posts must get the same help as the others, or the correction would not fit."""
    with workspace.database.read() as connection:
        items = posts.posts_by_id(connection, post_ids)
        new = due_for_asking(connection, workspace.settings, [*items.values()])
    ask_llm(workspace, [*items.values()], progress)
    with workspace.database.write() as connection:
        predictions.forget_predictions(connection, (post.id for post in new if post.id in items))


def collect_blind(workspace: Workspace, labels: int) -> int:
    """Put so many blind posts first in the queue, or as many as are left. Return how many."""
    if labels < 0:
        raise LabelerError(f"Cannot collect {labels} labels. Give 0 to stop collecting.")
    with workspace.database.write() as connection:
        labels = min(labels, census.count_open_dev_texts(connection))
        census.request_blind(
            connection, labels and labels + posts.count_labelled(connection, Role.DEV)
        )
    return labels


def _grouping(connection: Connection, survey: Survey, column: str) -> Grouping:
    if not any(survey.values):
        known = posts.other_columns(connection)
        if column in known:
            raise LabelerError(f"The column {column!r} is empty. Choose another.")
        listed = ", ".join(known[:_LISTED_COLUMNS]) + ", …" * (len(known) > _LISTED_COLUMNS)
        remedy = f"Choose from {listed}." if known else "Their files had no other columns."
        raise LabelerError(f"The posts have no column {column!r} to group by. {remedy}")
    counts = np.bincount(survey.value_codes).tolist()
    return grouping(column, dict(zip(survey.values, counts, strict=True)))


def _rows_by_group(survey: Survey, groups: Grouping | None) -> Iterator[tuple[str | None, Rows]]:
    yield None, np.arange(len(survey.is_read))
    if groups:
        places = {name: place for place, name in enumerate(groups.names)}
        codes = np.array([places[groups.group_of[x]] for x in survey.values])[survey.value_codes]
        yield from ((name, np.flatnonzero(codes == place)) for name, place in places.items())


def _shares(
    group: str | None, category: str | None, labels: Sequence[str], size: int, found: Estimate
) -> Iterator[Share]:
    for place, label in enumerate(labels):
        share, low, high = (
            None if x is None else round(x[place], 4)
            for x in (found.shares, found.lows, found.highs)
        )
        yield Share(group, category, label, share, low, high, size, found.blind, found.basis)


def _category_notes(survey: Survey, basis: Basis, categories: Iterable[Share]) -> Iterator[str]:
    if not survey.older_labels:
        return
    yield (
        f"Labels that say nothing about a category, being older than it or having an aspect with "
        f"none: {survey.older_labels:,}. In its shares, their posts count as unlabelled."
    )
    weaker = {x.basis for x in categories if x.group is None} - {Basis.CORRECTED, Basis.COUNTED}
    if weaker and basis not in weaker:
        yield (
            f"A category's shares are corrected, and get an interval, once {FEWEST_BLIND} blind "
            "labels are newer than it. `labeler insights --collect 100` collects them."
        )


def _notes(survey: Survey, shares: list[Share], dev_is_random: bool) -> Iterator[str]:
    corpus, basis = survey.corpus, shares[0].basis
    if basis is Basis.COUNTED:
        return
    collect = "`labeler insights --collect 100` puts 100 more at the front of the queue."
    if basis is Basis.MODEL:
        yield "No intervals: these are the model's own answers, which can be several points off."
    elif basis is Basis.LABELLED:
        yield "No intervals: these are the labelled posts alone, which may not be typical."
    if basis is not Basis.CORRECTED:
        yield f"Correcting them takes {FEWEST_BLIND} blind labels of posts drawn at random."
    if dev_is_random:
        yield "As you asked, the dev labels are taken to be a random sample of all the posts."
    elif many_cannot_be_drawn(corpus):
        yield (
            "The dev posts may not be a random sample: many posts came with their roles, or are "
            "near-copies of one post. If the dev posts are typical of all, add --random-dev."
        )
    else:
        if unused := len(blind_labels(corpus)) - len(survey.blind):
            yield (
                f"Dev labels left out as no random sample of today's posts: {unused:,}. They came "
                "from a file (if it was drawn at random, add --random-dev), or before the last "
                "import (they count again once the queue has drawn from the new posts too)."
            )
        yield f"Blind labels so far: {len(survey.blind):,}. {collect}"
    if any(each.basis is Basis.BORROWED for each in shares):
        yield (
            f"A group with fewer than {FEWEST_BLIND} blind labels has no interval, and its shares "
            "assume that the model errs there as it does overall."
        )
    if survey.is_read.any() and any(each.basis is Basis.LABELLED for each in shares):
        yield (
            "Where the model has read none of a group's posts, only its labels are counted. "
            "--read makes it read more."
        )
