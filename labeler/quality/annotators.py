"""How the annotators work: their pace, their agreement, and how often they take a suggestion."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import median
from typing import Any

from sqlalchemy import Connection

from labeler.core.posts import Role
from labeler.core.tasks import UNDECIDED, Task
from labeler.quality.agreement import Agreement, agreement
from labeler.store import labels, posts
from labeler.store.labels import Revision


@dataclass(frozen=True, slots=True)
class Annotator:
    name: str
    labels: int
    median_seconds: float | None
    suggested: int
    """Their labels that began from a model's suggestion."""
    accepted: int
    """Of those, the ones that they left unchanged."""
    agreement: Agreement


@dataclass(frozen=True, slots=True)
class Quality:
    agreement: Agreement
    annotators: list[Annotator]
    seconds: list[float]
    """Spent on each label."""


def read_quality(connection: Connection, task: Task) -> Quality:
    """Answers to reviews are left out, since the reviewer saw the other labels."""
    post_ids = labels.annotated_post_ids(connection)
    by_post = [
        {each.annotator: each for each in given if each.annotator and not each.is_review}
        for given in labels.standing_labels(connection, post_ids).values()
    ]
    roles = {x: post.role for x, post in posts.posts_by_id(connection, post_ids).items()}
    shared = [{name: x.aspects for name, x in each.items()} for each in by_post if len(each) > 1]
    by_annotator = defaultdict(list)
    for name, revision in (pair for each in by_post for pair in each.items()):
        by_annotator[name].append(revision)

    def annotator(name: str, own: list[Revision]) -> Annotator:
        kept = [_kept_suggestion(each) for each in own if roles[each.post_id] is Role.TRAIN]
        return Annotator(
            name=name,
            labels=len(own),
            median_seconds=round(median(times), 1) if (times := _seconds(own)) else None,
            suggested=len(kept) - kept.count(None),
            accepted=kept.count(True),
            agreement=agreement(shared, task, name),
        )

    return Quality(
        agreement(shared, task),
        [annotator(name, own) for name, own in sorted(by_annotator.items())],
        _seconds(revision for each in by_post for revision in each.values()),
    )


def _seconds(revisions: Iterable[Revision]) -> list[float]:
    return [each.seconds_spent for each in revisions if each.seconds_spent]


def _kept_suggestion(revision: Revision) -> bool | None:
    """None if nothing was suggested."""
    shown = _answers((revision.shown or {}).get("result"))
    if not shown or any(UNDECIDED in answer for answer in shown):
        return None
    return shown == _answers(revision.submitted)


def _answers(result: Any) -> set[tuple[str, ...]]:
    """Each label, choice and category, with its span. Their order in an item means nothing."""
    items = (x.get("value") for x in result or () if isinstance(x, dict))
    return {
        (str(x.get("start")), str(x.get("end")), str(answer))
        for x in items
        if isinstance(x, dict)
        for answer in x.get("labels") or x.get("choices") or x.get("taxonomy") or ()
    }
