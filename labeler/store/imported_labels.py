"""An import's labels: which of them are news, and which the posts have had before."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from itertools import accumulate, groupby

from sqlalchemy import Connection, select

from labeler.core.claims import Opinion
from labeler.core.posts import Aspect, Span, one_line
from labeler.store.census import categories_since
from labeler.store.database import chunks
from labeler.store.in_force import Twins, is_part, read_twins, verdict_of
from labeler.store.revisions import UNREAD, Revision, Status, StoredRevision, append
from labeler.store.tables import label_revisions

Label = tuple[Aspect, ...]


def has_labels_stored(connection: Connection) -> bool:
    """Whether any post has ever had one, in force or not."""
    query = select(label_revisions.c.id).where(label_revisions.c.status == Status.LABEL)
    return connection.scalar(query.limit(1)) is not None


class ImportedLabels:
    """Labels for new posts are stored as they come, and those for older posts by `finish`.

    With `overrule`, a label with no annotator is a ruling even if the post has had it before.
    """

    def __init__(self, connection: Connection, import_id: int, *, overrule: bool) -> None:
        self._connection = connection
        self._import_id = import_id
        self._overrule = overrule
        self._before_categories = max(categories_since(connection).values(), default=0)
        self._rows = 0
        self._waiting: dict[str, list[tuple[Revision, bool]]] = defaultdict(list)
        """By post: each revision, and whether its row named the post by its id."""
        self.counts: Counter[str] = Counter()
        """Labels that were `added`, and `outdated` ones that something has replaced since."""

    def revisions(self, post_id: str, opinions: Sequence[Opinion], place: str) -> list[Revision]:
        """An annotator's dated labels in one row are edits of one source, so the last stands."""
        self._rows += 1
        found = []
        for number, each in enumerate(opinions):
            origin = UNREAD if each.problem else "import"
            is_own = each.annotator and each.labelled_at and not (each.problem or each.is_ruling)
            who = each.annotator if is_own else number
            status = Status.UNUSABLE if each.aspects is None else Status.LABEL
            found.append(
                Revision(
                    post_id,
                    f"{origin}:{self._import_id}:{self._rows}:{who}",
                    Status.INVALID if each.problem else status,
                    each.aspects or (),
                    annotator=each.annotator,
                    labelled_at=each.labelled_at,
                    submitted=each.as_given,
                    problem=each.problem and one_line(f"{place}: {each.problem}"),
                    is_starred=each.is_ruling,
                )
            )
        return found

    def add_for_new_posts(self, revisions: Sequence[Revision]) -> None:
        self._append(revisions, with_their_rows=True)

    def offer(self, revisions: Iterable[Revision], *, by_id: bool) -> None:
        for each in revisions:
            self._waiting[each.post_id].append((each, by_id))

    def finish(self, content_keys: Iterable[str]) -> None:
        """`content_keys` must include those of all the posts that were offered a label."""
        stars = []
        for chunk in chunks(content_keys if self._waiting else ()):
            news = [x for twins in read_twins(self._connection, chunk) for x in self._news(twins)]
            stars += [each for each in news if each.is_starred]
            self._append([each for each in news if not each.is_starred])
        self._append(stars)  # last, so that a star beats the import's other rulings

    def _append(self, revisions: Sequence[Revision], *, with_their_rows: bool = False) -> None:
        append(self._connection, revisions, self._import_id, with_their_rows=with_their_rows)
        self.counts["added"] += sum(each.status is Status.LABEL for each in revisions)

    def _news(self, twins: Twins) -> list[Revision]:
        if not (offered := [x for post in twins.posts for x in self._waiting.pop(post.id, ())]):
            return []
        past = _Past(twins, self._import_id)
        now = {each.id: each.stored and each.stored[1] for each in twins.posts}
        news, confirmed = [], []
        for revision, by_id in offered:
            panel = twins.panel(revision.post_id)
            is_own = panel in past.panels
            scope = panel if by_id and (is_own or revision.annotator) else None
            is_plain = revision.status is Status.LABEL and not revision.is_starred
            is_ruling = is_plain and revision.annotator is None
            if is_ruling and self._renews(twins, revision):
                news.append(revision)
            elif is_ruling and is_part(revision.aspects, now[revision.post_id], twins.spans):
                confirmed += [revision] if panel and not is_own and by_id else []
            elif is_ruling and self._overrule:
                news.append(revision)
            elif past.has_had(revision, scope):
                self.counts["outdated"] += is_ruling and now[revision.post_id] is not None
            else:
                news.append(revision)
        # A post that has only its twins' label would lose it, once they no longer agree.
        is_changed = news or any(each.import_id == self._import_id for each in twins.revisions)
        return news + confirmed if is_changed else []

    def _renews(self, twins: Twins, revision: Revision) -> bool:
        """A file's label says nothing of a category that came after it, until it comes again."""
        verdict = twins.verdict(revision.post_id) if self._before_categories else None
        if verdict is None or verdict.revision_id > self._before_categories:
            return False
        held = next(x.revision for x in twins.revisions if x.id == verdict.revision_id)
        is_same = held.annotator is None and verdict.aspects == revision.aspects
        return is_same and all(each.category for each in revision.aspects)


class _Past:
    """What some twins were told before this import."""

    def __init__(self, twins: Twins, import_id: int) -> None:
        self._spans = twins.spans
        older = {x: [y for y in twins.panels[x] if y.import_id != import_id] for x in twins.panels}
        self.panels = {name: said for name, said in older.items() if said}
        self._marks: dict[object, set[str]] = defaultdict(set)
        """To the panels that had it."""
        for each in twins.revisions:
            for mark in _marks(each.revision) if each.import_id != import_id else ():
                self._marks[mark].add(twins.panel(each.revision.post_id))
        self._in_force: dict[Label, set[str]] | None = None

    def has_had(self, revision: Revision, panel: str | None) -> bool:
        """With no `panel`, any twin counts."""
        found = [self._marks.get(mark, set()) for mark in _marks(revision)]
        if revision.annotator is None and revision.status is Status.LABEL:
            found += [] if revision.is_starred else [self._ever_in_force(revision.aspects)]
        return any(panels if panel is None else panel in panels for panels in found)

    def _ever_in_force(self, label: Label) -> set[str]:
        if self._in_force is None:
            self._in_force = defaultdict(set)
            for name, said in self.panels.items():
                for each in _labels_over_time(said, self._spans):
                    self._in_force[each].add(name)
        return self._in_force[label]


def _marks(revision: Revision) -> Iterator[object]:
    """Two revisions that share a mark are the same annotation."""
    if revision.source.startswith(UNREAD):
        yield UNREAD, revision.annotator, json.dumps(revision.submitted, sort_keys=True)
        return
    said = revision.status, revision.aspects, revision.is_starred or revision.is_review
    yield said, revision.annotator
    if revision.labelled_at:  # an export may name its annotators by number
        yield said, _in_utc(revision.labelled_at)


def _in_utc(time: datetime) -> datetime:
    """SQLite gives back the UTC time without its zone."""
    return time.replace(tzinfo=time.tzinfo or UTC)


def _labels_over_time(said: list[StoredRevision], spans: Sequence[Span]) -> Iterator[Label]:
    together = groupby(said, lambda each: each.import_id or each.created_at)
    for end in accumulate(len([*batch]) for _, batch in together):
        if (verdict := verdict_of(said[:end], spans)) and verdict.aspects is not None:
            yield verdict.aspects
