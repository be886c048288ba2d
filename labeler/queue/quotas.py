"""Quotas (GMP, section 4.1): parsing, deriving and drawing them."""

import math
import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Set
from itertools import chain

from labeler.core.errors import LabelerError
from labeler.core.posts import digest
from labeler.core.scheme import NO_ASPECTS, ONLY_SPANS, Scheme, plain_name
from labeler.core.tasks import Task
from labeler.queue.duplicates import SeenTexts, Texts
from labeler.queue.quota_names import Wanted, name_meant_by, usual_names
from labeler.store.database import chunks
from labeler.templates import quota_presets

Quotas = Mapping[str, int]
"""How many posts are wanted, by the name of a `Wanted`."""
GivenQuota = str | int | Quotas
Filling = Mapping[str, Set[str]]
"""By post id, the names of the quotas that its label can fill."""

DERIVED_SIZE = 140
_RARE_QUOTA = 2
_COUNT = re.compile(r"[0-9]{1,9}")
_EVERY_CATEGORY = "categories"


def parse_quotas(
    given: GivenQuota, task: Task = Task.JMASA, labelled: Iterable[str] = ()
) -> dict[str, int]:
    """Read `16`, a preset, or a list such as `NEU=64,NEG+NEU=8,service:NEG=12`.

    `labelled` are the combinations that labels have.
    """
    if isinstance(given, str):
        given = quota_presets().get(given.strip().lower(), given)
    text = ",".join(f"{x}={n}" for x, n in given.items()) if isinstance(given, Mapping) else given
    if _COUNT.fullmatch(str(text).strip()):
        quotas = dict.fromkeys(usual_names(task, labelled), int(text))
    else:
        quotas = _listed(filter(str.strip, str(text).split(",")), task)
    if not any(quotas.values()):
        raise LabelerError(f"The quota {text!r} asks for no posts. Give a number above zero.")
    return quotas


def _listed(entries: Iterable[str], task: Task) -> dict[str, int]:
    scheme = task.scheme
    is_taken = scheme.label_named(_EVERY_CATEGORY) or scheme.category_named(_EVERY_CATEGORY)
    quotas: dict[str, int] = {}
    of_categories: dict[str, int] = {}
    for entry in entries:
        name, _, count = entry.partition("=")
        if not _COUNT.fullmatch(count.strip()):
            raise LabelerError(
                f"Cannot read the quota {entry.strip()!r}. Give a number (16), a list "
                f"({scheme.labels[0]}=64,{scheme.labels[1]}=8) or a preset (twitter15, twitter17)."
            )
        if scheme.categories and plain_name(name) == _EVERY_CATEGORY and not is_taken:
            of_categories = dict.fromkeys(scheme.categories, int(count))
        elif (name := name_meant_by(name, task)) in quotas:
            raise LabelerError(f"The quota names {name} twice. Give it once.")
        else:
            quotas[name] = int(count)
    return of_categories | quotas


def with_current_names(quotas: Quotas, scheme: Scheme) -> dict[str, int]:
    """Quotas whose labels or categories were merged add up. Those of removed ones go."""
    merged, known = Counter[str](), {*scheme.labels, *scheme.categories, ONLY_SPANS, None}
    for name, count in quotas.items():
        wanted = Wanted.named(name, scheme)
        if known >= {*wanted.labels, wanted.category}:
            merged[str(wanted)] += count
    return dict(merged)


def derivable_names(task: Task, labelled: Iterable[str]) -> list[str]:
    return [*usual_names(task, labelled), NO_ASPECTS, *task.categories]


def derive_quotas(
    counts: Mapping[str, int], posts: int, size: int, categories: Collection[str] = ()
) -> dict[str, int]:
    """About `size` posts in the proportions of all `posts`, with whatever is rare kept.

    `counts` are of the posts that fill each quota. Of a category it asks only that it is there.
    """
    return {
        name: max(
            min(count, _RARE_QUOTA),
            0 if name in categories else math.floor(size * count / posts + 0.5),
        )
        for name, count in sorted(counts.items(), key=lambda x: (x[0] in categories, x[0]))
        if count
    }


def count_filling(filling: Iterable[Set[str]], names: Iterable[str]) -> dict[str, int]:
    counts = Counter(chain.from_iterable(filling))
    return {name: counts[name] for name in names}


def in_random_order(post_ids: Iterable[str], seed: int) -> list[str]:
    """Shuffle by hash, so that the result depends on neither import order nor Python's version."""
    return sorted(post_ids, key=lambda post_id: digest(seed, post_id))


def fill_quotas(
    filling: Filling, quotas: Quotas, texts: Texts, kept: Iterable[str] = ()
) -> dict[str, list[str]]:
    """By quota, the first posts that fill it. One post may take a place in several.

    Those in `kept` go first. Of the others, near-duplicates of an earlier one are passed over.
    """
    places: dict[str, list[str]] = {name: [] for name in quotas}
    have_room = {name for name, wanted in quotas.items() if wanted}

    def take(post_id: str, name: str) -> None:
        places[name].append(post_id)
        if len(places[name]) == quotas[name]:
            have_room.remove(name)

    first = dict.fromkeys(post_id for post_id in kept if post_id in filling)
    for post_id in first:
        for name in have_room & filling[post_id]:
            take(post_id, name)
    seen: dict[str, SeenTexts] = {}
    useful = (x for x, names in filling.items() if x not in first and have_room & names)
    for chunk in chunks(useful):
        for post_id, text in zip(chunk, texts(chunk), strict=True):
            for name in have_room & filling[post_id]:
                if name not in seen:
                    seen[name] = SeenTexts(texts(places[name]))
                if seen[name].admit(text):
                    take(post_id, name)
    return places
