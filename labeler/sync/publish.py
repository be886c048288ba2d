"""Giving Label Studio the head of the queue, in our order.

The Community edition serves the lowest prediction score of one version first. So each ranking is
a new version whose scores are ranks.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from enum import Enum, auto

from sqlalchemy import Connection

from labeler.contexts.related import related_posts
from labeler.contexts.templates import contexts_shown
from labeler.core.progress import Progress, silent
from labeler.core.studio_results import POOL_CONTEXT_KEY, quote_lines
from labeler.queue.few_shot import current_set
from labeler.queue.head import annotators_at_work, next_posts
from labeler.store import labels, links, posts, predictions
from labeler.store.links import KnownTask, Link, Ranking
from labeler.studio.payloads import prediction_result
from labeler.sync.connect import Remote
from labeler.sync.old_rankings import prune_rankings, ranking_name
from labeler.sync.places import Place, TaskWriter, find_tasks, returned_to
from labeler.sync.second_looks import second_looks
from labeler.workspace import Workspace

FRONT = 20
"""How many posts annotators will reach before the next look. Changes behind them can wait."""

LABELS_PER_RANKING = 5
"""Every label shifts the order a little. The loop publishes it again after so many."""

_POSTS_PER_ANNOTATOR = 20
_QUOTAS_NAMED = 7


class Match(Enum):
    """How like today's order the published one has to be. The next marks must match in any case."""

    EXACT = auto()
    CLOSE = auto()
    ANY = auto()
    """While the pool is being scored or captioned, when the order changes with every chunk."""


def publish(
    workspace: Workspace,
    remote: Remote,
    model_version: int | None,
    *,
    match: Match = Match.EXACT,
    progress: Progress = silent,
) -> int:
    """Publish a ranking if the last one is out of date. Return its length, or 0."""
    size = workspace.settings.queue.head
    with workspace.database.read() as connection:
        # A model that has just been replaced has lost its predictions. The next turn has the new.
        if workspace.serving_version(connection) != model_version:
            return 0
        at_work = annotators_at_work(connection)
        if at_work and match is not Match.EXACT:  # the next label may well outdate it
            size = min(size, FRONT + _POSTS_PER_ANNOTATOR * at_work)
        looks, places = _places(workspace, connection, remote, model_version, size)
        last = links.published_ranking(connection, remote.link)
        served, dropped = _still_served(connection, remote.link, last, places)
        few_shot = current_set(connection)
        short = few_shot.train.short if few_shot else {}
        labelled = sum(labels.count_by_combination(connection).values())
    # Each annotator has one post open, and opens another before the next look.
    soon = min(FRONT, 1 + 2 * max(at_work, 1))
    by_task = {each.task_id: each for each in places}
    is_current = (
        last is not None
        and last.shown is not None
        and (last.name, last.model_version) == (remote.project.served_version, model_version)
        and last.shown["quotas"] == sorted(short)
        and 2 * len(served) > len(places)
        and all(
            x in by_task and served.get(x) == by_task[x].marks_digest
            for x in _front([*served], looks, soon) | looks
        )
        and _has_order(places, served, len(last.post_ids) - len(served), match)
    )
    if is_current:
        places = [by_task[each] for each in served if each in by_task]

    writer = TaskWriter(workspace, remote)
    writer.create(places, progress)
    order = [each.task_id for each in places]
    next_up, front = _front(order, looks, soon), _front(order, looks, FRONT)
    for place in places:
        place.progress = _progress(labelled, short) if place.task_id in next_up else ""
        writer.refresh(place, with_reason=place.task_id in front or match is Match.EXACT)
    for task in filter(returned_to, dropped):
        writer.take_back(task)
    if places and not is_current:
        _send_ranking(workspace, remote, model_version, places, short)
    # Only now, or the second annotator could get the suggestion that the first one saw.
    for place in places:
        writer.share(place)
    return 0 if is_current else len(places)


def _places(
    workspace: Workspace, connection: Connection, remote: Remote, version: int | None, size: int
) -> tuple[set[int], list[Place]]:
    """The second looks' tasks, and the whole queue. They open it, unless they were skipped."""
    settings, layout = workspace.settings.queue, remote.layout
    looks = second_looks(connection, settings, remote)
    picks = next_posts(connection, settings, version, size)
    found = posts.posts_by_id(connection, (each.post_id for each in picks))
    shown = (each.post_id for each in picks if not each.blind)
    marked = {} if version is None else predictions.stored_predictions(connection, version, shown)
    places = looks + [
        Place(post, pick.reason, prediction_result(layout, post, marked.get(post.id)))
        for pick, post in zip(picks, found.values(), strict=True)
    ]
    find_tasks(connection, remote.link, places)
    if layout.shows_context:
        background = contexts_shown(workspace, connection, [each.post.id for each in places])
        for place in places:
            place.context = background.get(place.post.id, "")
    if POOL_CONTEXT_KEY in layout.keys and workspace.settings.context.enabled:
        asked = [(found[post_id], prediction) for post_id, prediction in marked.items()]
        related = related_posts(connection, asked, workspace.settings.context.alpha)
        for place in places[len(looks) :]:
            place.quotes = quote_lines(each.text for each in related.get(place.post.id, ()))
    return {x.task_id for x in looks}, sorted(places, key=lambda each: bool(each.skipped))


def _still_served(
    connection: Connection, link: Link, last: Ranking | None, places: Sequence[Place]
) -> tuple[dict[int, str], list[KnownTask]]:
    """The last ranking's open tasks with their marks' digests, and those that have no place now."""
    published = dict(last.shown["tasks"]) if last and last.shown else {}
    placed = {each.task_id for each in places}
    others = links.tasks_by_id(connection, link, published.keys() - placed).values()
    dropped = [each for each in others if not each.annotations and not each.is_skipped]
    waiting = placed | {each.task_id for each in dropped}
    return {task_id: x for task_id, x in published.items() if task_id in waiting}, dropped


def _front(order: Sequence[int], looks: set[int], size: int) -> set[int]:
    """The tasks that someone may get next. Many second looks are not for everyone."""
    return {*order[:size], *[each for each in order if each not in looks][:size]}


def _has_order(
    places: Sequence[Place], served: Mapping[int, str], answered: int, match: Match
) -> bool:
    wanted, actual = [each.task_id for each in places], [*served]
    if match is Match.EXACT:
        return [(each.task_id, each.marks_digest) for each in places] == [*served.items()]
    if match is Match.ANY or wanted[:FRONT] == actual[:FRONT]:
        return True
    next_few = set(wanted[:LABELS_PER_RANKING])
    is_near = 2 * len(next_few & {*actual[:FRONT]}) > len(next_few)
    return is_near and answered < LABELS_PER_RANKING


def _progress(labelled: int, short: Mapping[str, int]) -> str:
    named = [f"{count:,} {name}" for name, count in Counter(short).most_common()]
    lacking = ", ".join(named[:_QUOTAS_NAMED]) + " and others" * (len(named) > _QUOTAS_NAMED)
    return f"{labelled:,} labelled so far." + (f" The quotas lack {lacking}." if short else "")


def _send_ranking(
    workspace: Workspace,
    remote: Remote,
    model_version: int | None,
    places: Sequence[Place],
    short: Mapping[str, int],
) -> None:
    name = ranking_name(model_version)
    # First, so that rankings that keep failing half way cannot pile up either.
    prune_rankings(remote, remote.project.served_version or name)
    remote.client.import_predictions(
        remote.link.project_id,
        [
            {"task": x.task_id, "model_version": name, "score": n / len(places), "result": x.result}
            for n, x in enumerate(places)
        ],
    )
    remote.client.serve_version(remote.link.project_id, name)
    shown = {"quotas": sorted(short), "tasks": [(x.task_id, x.marks_digest) for x in places]}
    ranking = Ranking(name, model_version, [each.post.id for each in places], shown)
    with workspace.database.write() as connection:
        links.save_ranking(connection, remote.link, ranking)
