"""Working out each post's label from the revisions.

Twins are posts with the same text, picture and given spans. Those that came from a file with no id
are settled together. Any other post is settled by itself or, with no label, takes its twins'.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from sqlalchemy import Connection, select

from labeler.core.posts import Aspect, Span
from labeler.core.scheme import combination
from labeler.core.settling import Vote, settle, settled_label
from labeler.store.database import chunks, upsert
from labeler.store.revisions import (
    UNREAD,
    Status,
    StoredRevision,
    aspects_as_json,
    aspects_from_json,
    history,
    latest,
    standing,
)
from labeler.store.tables import current_labels, posts


class Verdict(NamedTuple):
    revision_id: int
    aspects: tuple[Aspect, ...] | None
    """None if the post is set aside: disputed, unusable or invalid."""
    is_disputed: bool = False


class Twin(NamedTuple):
    id: str
    role: str
    shares_label: bool
    stored: tuple[int, tuple[Aspect, ...] | None, bool] | None
    """Its row of `current_labels`: the revision, the label, and whether that is a copy."""


@dataclass(frozen=True)
class Twins:
    posts: list[Twin]
    spans: tuple[Span, ...]
    revisions: list[StoredRevision]

    @cached_property
    def _panel_of(self) -> dict[str, str]:
        """Posts that are settled together have one name here."""
        return {each.id: "" if each.shares_label else each.id for each in self.posts}

    @cached_property
    def panels(self) -> dict[str, list[StoredRevision]]:
        found = defaultdict(list)
        for each in self.revisions:
            if not each.revision.source.startswith(UNREAD):
                found[self._panel_of[each.revision.post_id]].append(each)
        return found

    def panel(self, post_id: str) -> str:
        return self._panel_of[post_id]

    @cached_property
    def own_verdicts(self) -> dict[str, Verdict]:
        """By panel."""
        return {x: y for x in self.panels if (y := verdict_of(self.panels[x], self.spans))}

    @cached_property
    def _lent(self) -> Verdict | None:
        """For posts without a verdict of their own. If their twins' labels differ, none."""
        own = sorted(self.own_verdicts.values(), key=lambda each: each.revision_id)
        index = settle([Vote(each.aspects, None) for each in own])
        return None if index is None else own[index]

    def verdict(self, post_id: str) -> Verdict | None:
        return self.own_verdicts.get(self.panel(post_id)) or self._lent

    def outvoted(self) -> Iterator[StoredRevision]:
        """Labels that differ from the one in force, and that no later ruling has answered."""
        for panel, verdict in self.own_verdicts.items():
            said = standing(self.panels[panel]) if not verdict.is_disputed else []
            winner = next((n for n, x in enumerate(said) if x.id == verdict.revision_id), 0)
            for place, each in enumerate(said):
                label, ruling = each.vote.aspects, said[winner].round
                is_answered = ruling and place < winner and each.round != ruling
                if (
                    label is not None
                    and not is_answered
                    and not is_part(label, verdict.aspects, self.spans)
                ):
                    yield each


def is_part(
    label: tuple[Aspect, ...], whole: tuple[Aspect, ...] | None, spans: Sequence[Span]
) -> bool:
    """Whether it is that label or, where spans are given, that label for some of them."""
    return label == whole or bool(spans and label and {*label} <= {*(whole or ())})


def verdict_of(revisions: Sequence[StoredRevision], spans: Sequence[Span]) -> Verdict | None:
    if len(revisions) == 1 and revisions[0].revision.status is Status.LABEL:
        return Verdict(revisions[0].id, revisions[0].revision.aspects)
    if not (said := standing(revisions)):
        invalid = [x.id for x in latest(revisions) if x.revision.status is Status.INVALID]
        return Verdict(invalid[-1], None) if invalid else None
    if (found := settled_label([each.vote for each in said], spans)) is None:
        return Verdict(max(x.id for x in said if x.revision.status is Status.LABEL), None, True)
    return Verdict(said[found[0]].id, found[1])


def content_keys(connection: Connection, post_ids: Iterable[str]) -> list[str]:
    query = select(posts.c.content_key)
    found = (connection.scalars(query.where(posts.c.id.in_(x))) for x in chunks(post_ids))
    return [*dict.fromkeys(key for keys in found for key in keys)]


def read_twins(connection: Connection, keys: Iterable[str]) -> Iterator[Twins]:
    """The posts with these content keys, which must be distinct."""
    label = current_labels.c
    query = (
        select(posts.c.content_key, posts.c.spans, posts.c.id, posts.c.role, posts.c.shares_label)
        .add_columns(label.revision_id, label.aspects, label.is_copy)
        .outerjoin_from(posts, current_labels)
        .order_by(posts.c.position)
    )
    for chunk in chunks(keys):
        groups = defaultdict(list)
        rows = connection.execute(query.where(posts.c.content_key.in_(chunk))).all()
        for key, spans, post_id, role, shares_label, revision_id, aspects, is_copy in rows:
            aspects = None if aspects is None else aspects_from_json(aspects)
            stored = None if revision_id is None else (revision_id, aspects, bool(is_copy))
            twin = Twin(post_id, role, bool(shares_label), stored)
            groups[key, tuple(Span(*x) for x in spans) if spans else ()].append(twin)
        said = history(connection, [row[2] for row in rows])
        for (_, spans), twins in groups.items():
            revisions = [each for twin in twins for each in said.get(twin.id, ())]
            yield Twins(twins, spans, sorted(revisions, key=lambda each: each.id))


def settle_posts(
    connection: Connection, keys: Iterable[str], import_id: int | None = None
) -> Counter[str]:
    """Store the labels of the posts with these content keys.

    Count the posts whose label was `replaced` by another, those that became `disputed`, and the
    labels of that import that are `outvoted`.
    """
    counts: Counter[str] = Counter()
    for chunk in chunks(keys):
        rows, unlabelled = [], []
        for twins in read_twins(connection, chunk):
            if import_id is not None and len(twins.revisions) > 1:
                counts["outvoted"] += sum(x.import_id == import_id for x in twins.outvoted())
            for twin, verdict, is_copy in _outcomes(twins):
                if verdict is None:
                    unlabelled += [twin.id] if twin.stored else []
                elif twin.stored != (verdict.revision_id, verdict.aspects, is_copy):
                    rows.append(_row(twin.id, verdict, is_copy))
                    before = twin.stored[1] if twin.stored else None
                    if verdict.is_disputed:
                        counts["disputed"] += not twin.stored or before is not None
                    elif before is not None and before != verdict.aspects:
                        counts["replaced"] += 1
        upsert(connection, current_labels, rows)
        for ids in chunks(unlabelled):
            connection.execute(current_labels.delete().where(current_labels.c.post_id.in_(ids)))
    return counts


def _outcomes(twins: Twins) -> Iterator[tuple[Twin, Verdict | None, bool]]:
    """A label counts once in each role, for training or measuring. Its other posts have copies."""
    counted = set()
    for twin in sorted(twins.posts, key=lambda x: twins.panel(x.id) not in twins.own_verdicts):
        verdict = twins.verdict(twin.id)
        yield twin, verdict, (verdict, twin.role) in counted
        counted.add((verdict, twin.role))


def _row(post_id: str, verdict: Verdict, is_copy: bool) -> dict[str, object]:
    label = verdict.aspects
    return {
        "post_id": post_id,
        "revision_id": verdict.revision_id,
        "combination": None if label is None else combination(x.sentiment for x in label),
        "aspects": None if label is None else aspects_as_json(label),
        "is_copy": is_copy,
    }
