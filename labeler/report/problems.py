"""Everything that is set aside, each with its cause and remedy."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from sqlalchemy import Connection

from labeler.core.posts import Aspect, Post
from labeler.quality.conflicts import merge_conflicts
from labeler.store import imports, labels, links, posts, set_aside
from labeler.store.revisions import UNREAD, Revision, Status
from labeler.workspace import Workspace

_QUOTED_CHARACTERS = 40
_TO_REVIEW = "Run `labeler review` and answer it in Label Studio, or import the right label."
_TO_RULE = "If it is the right one, give it a star in Label Studio, or import it with --overrule."


@dataclass(frozen=True, slots=True)
class Problem:
    kind: str
    """`disputed`, `outvoted`, `invalid`, `left_out`, `unusable`, `bad`, `no_text`, `task` or
    `held_back`."""
    post_id: str | None
    place: str | None
    """A file's row or a Label Studio task, where there is no post."""
    cause: str
    remedy: str


def read_problems(workspace: Workspace) -> list[Problem]:
    with workspace.database.read() as connection:
        return [
            *_disputed(connection),
            *_outvoted(connection),
            *sorted(map(_invalid, set_aside.invalid_revisions(connection)), key=lambda x: x.kind),
            *_unusable(connection),
            *sorted(_without_a_post(connection), key=lambda each: each.kind),
            *_held_back(connection),
        ]


def _disputed(connection: Connection) -> Iterator[Problem]:
    ids = labels.disputed_ids(connection)
    given = labels.standing_labels(connection, ids)
    for post_id, cause in merge_conflicts(connection).items():
        yield Problem("invalid", post_id, None, f"It has no label: {cause}.", _TO_REVIEW)
    for post in posts.posts_by_id(connection, given).values():
        sides = dict.fromkeys(_who_gave(post, each) for each in given[post.id])
        cause = f"Its labels disagree: {'; '.join(sides)}."
        yield Problem("disputed", post.id, None, cause, _TO_REVIEW)


def _outvoted(connection: Connection) -> Iterator[Problem]:
    lost = [*set_aside.outvoted_revisions(connection)]
    found = posts.posts_by_id(connection, {each.post_id for each in lost})
    for each in lost:
        post = found[each.post_id]
        holds = '"Unusable"' if post.aspects is None else described(post, post.aspects)
        cause = f"A ruling or a majority holds {holds}, but {_who_gave(post, each)}."
        yield Problem("outvoted", post.id, None, cause, _TO_RULE)


def _invalid(revision: Revision) -> Problem:
    cause = (revision.problem or "it does not fit the text or the task").rstrip(".")
    if revision.source.startswith(UNREAD):
        remedy = "Correct the file, give --labels or add to the scheme, and import it again."
        return Problem(
            "left_out", revision.post_id, None, f"Its label was left out: {cause}.", remedy
        )
    cause = f"The annotation by {revision.annotator or 'someone'} is no label: {cause}."
    remedy = "Correct it in Label Studio. `labeler review` sends a post with no other label back."
    return Problem("invalid", revision.post_id, None, cause, remedy)


def _unusable(connection: Connection) -> Iterator[Problem]:
    remedy = "If it can be labelled, change that answer in Label Studio, or import a label."
    for post_id in labels.set_aside_ids(connection, Status.UNUSABLE):
        yield Problem("unusable", post_id, None, 'It was marked "Unusable".', remedy)


def _without_a_post(connection: Connection) -> Iterator[Problem]:
    for row in imports.still_skipped(connection):
        place = f"{row.file}, {row.place}"
        yield Problem(row.outcome, None, place, f"It was not imported: {row.cause}.", row.remedy)
    for task_id, cause in links.set_aside_tasks(connection):
        place, remedy = f"Label Studio task {task_id}", "Correct or delete the task there."
        yield Problem("task", None, place, f"It is no post: {cause.rstrip('.')}.", remedy)


def _held_back(connection: Connection) -> Iterator[Problem]:
    cause = "It is not trained on, as its text or a near-duplicate is dev or test."
    remedy = "Nothing, unless that role was a mistake: then undo the import that gave it."
    return (
        Problem("held_back", x, None, cause, remedy) for x in set_aside.held_back_ids(connection)
    )


def _who_gave(post: Post, revision: Revision) -> str:
    return f"{revision.annotator or 'a file'} gave {described(post, revision.aspects)}"


def described(post: Post, aspects: Iterable[Aspect]) -> str:
    """Such as `Paris (POS), Orly (NEG)`, or with categories `wine (price:POS), service:NEG`."""

    def one(aspect: Aspect) -> str:
        label = ":".join(filter(None, (aspect.category, aspect.sentiment)))
        if label and (aspect.is_implicit or aspect.span == post.whole_span):
            return label
        words = post.text[slice(*aspect.span)][:_QUOTED_CHARACTERS]
        return f"{words} ({label or 'aspect'})"

    return ", ".join(map(one, aspects)) or "no aspect"
