"""From a Label Studio task's annotations to label revisions."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, timedelta

from sqlalchemy import Connection

from labeler.core.posts import Post
from labeler.core.studio_results import REVIEW_KEY
from labeler.store import labels, links, posts
from labeler.store.database import chunks
from labeler.store.labels import REVIEW, Revision, Status
from labeler.store.links import Link
from labeler.studio.layout import Layout
from labeler.studio.payloads import Annotation, StudioTask, annotated_aspects

# Creating an annotation stamps it twice, a moment apart.
_SAME_SAVE = timedelta(milliseconds=50)


def review_id(task: StudioTask) -> int | None:
    number = task.data.get(REVIEW_KEY)
    return number if type(number) is int and 0 < number < 2**31 else None


def is_edited(annotation: Annotation) -> bool:
    created, updated = annotation.created_at, annotation.updated_at
    return bool(created and updated and updated - created > _SAME_SAVE)


def changes(
    link: Link,
    layout: Layout,
    task: StudioTask,
    post: Post,
    stored: Sequence[Revision],
    emails: Mapping[int, str],
) -> Iterator[Revision]:
    """A revision for each annotation that is new, edited, starred, unstarred or gone.

    `stored` is what the task's annotations said when last read. `emails` are by user id.
    """
    key = link.task_key(task.id)
    # The last one for each annotation. If the task's text was edited, they are on two posts.
    last = {x.source: x for x in stored if not _predates(x, task)}
    standing = {source: x for source, x in last.items() if x.status is not Status.WITHDRAWN}
    # People can star only one. Several have it if they were imported, which stars them all.
    stars = [x.id for x in task.annotations if x.ground_truth and not x.was_cancelled]
    for annotation in sorted(task.annotations, key=lambda each: (str(each.updated_at), each.id)):
        source = f"{REVIEW if review_id(task) else 'studio'}:{key}:{annotation.id}"
        old, is_starred = standing.pop(source, None), stars == [annotation.id]
        if annotation.was_cancelled:  # Skip on a submitted task cancels it, and the label stays
            continue
        if old is None or old.submitted != annotation.result:
            editor = emails.get(annotation.updated_by or 0) if is_edited(annotation) else None
            unread = Revision(
                post_id=post.id,
                source=source,
                task=key,
                status=Status.INVALID,
                annotator=editor or annotation.annotator,
                labelled_at=annotation.updated_at and annotation.updated_at.astimezone(UTC),
                seconds_spent=annotation.lead_time,
                submitted=annotation.result,
                shown=task.shown_with(annotation),
                is_starred=is_starred,
            )
            yield _read(unread, layout, post)
            continue
        new = replace(old, is_starred=is_starred)
        if old.status is Status.INVALID and old.post_id == post.id:
            new = _read(new, layout, post)  # its label may have been added to the config since
        if (new.status, is_starred) != (old.status, bool(old.is_starred)):
            yield new
    for source, gone in standing.items():
        yield Revision(gone.post_id, source, Status.WITHDRAWN, task=key)


def read_again(connection: Connection, link: Link, layout: Layout) -> None:
    """Give the stored annotations the meaning that their labels have now.

    They are read from our store, so that it covers those whose tasks have since been deleted.
    """
    for keys in chunks(links.annotated_task_keys(connection, link)):
        stored = labels.revisions_of_tasks(connection, keys)
        old = [x for x in stored if x.status is not Status.WITHDRAWN]
        found = posts.posts_by_id(connection, (x.post_id for x in old))
        pairs = ((x, _read(x, layout, found[x.post_id])) for x in old)
        changed = [y for x, y in pairs if (x.status, x.aspects) != (y.status, y.aspects)]
        labels.add_revisions(connection, changed)


def _read(revision: Revision, layout: Layout, post: Post) -> Revision:
    """With the status and aspects that its submitted result stands for."""
    try:
        aspects = annotated_aspects(layout, post, revision.submitted)
    except ValueError as error:
        return replace(revision, status=Status.INVALID, aspects=(), problem=str(error))
    status = Status.UNUSABLE if aspects is None else Status.LABEL
    return replace(revision, status=status, aspects=aspects or (), problem=None)


def _predates(revision: Revision, task: StudioTask) -> bool:
    """On SQLite, Label Studio gives a deleted task's id to the next one. Its labels must stay."""
    time = revision.labelled_at
    if time is None or task.created_at is None:
        return False
    return time.replace(tzinfo=time.tzinfo or UTC) < task.created_at
