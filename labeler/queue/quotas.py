"""Quotas by sentiment combination (GMP, section 4.1): parsing, deriving and drawing them."""

import math
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from itertools import islice

from labeler.core.errors import LabelerError
from labeler.core.posts import digest
from labeler.core.scheme import NO_ASPECTS, ONLY_SPANS, SCHEME, combination
from labeler.queue.duplicates import SeenTexts, Texts

Quotas = Mapping[str, int]
"""How many posts are wanted of each combination."""
GivenQuota = str | int | Quotas

DERIVED_SIZE = 140
_RARE_QUOTA = 2
_COUNT = re.compile(r"[0-9]{1,9}")


def parse_quotas(text: str, every: Iterable[str] = SCHEME.combinations) -> dict[str, int]:
    """Read `16`, for `every` combination, or a list such as `NEU=64,NEG+NEU=8`."""
    if _COUNT.fullmatch(text.strip()):
        quotas = dict.fromkeys(every, int(text))
    else:
        quotas = {}
        for entry in filter(str.strip, text.split(",")):
            name, _, count = entry.partition("=")
            if not _COUNT.fullmatch(count.strip()):
                raise LabelerError(
                    f"Cannot read the quota {entry.strip()!r}. Give a number (16), "
                    "a list (NEU=64,NEG+NEU=8) or a preset (twitter15, twitter17)."
                )
            name = _combination_named(name)
            if name in quotas:
                raise LabelerError(f"The quota names {name} twice. Give it once.")
            quotas[name] = int(count)
    if not any(quotas.values()):
        raise LabelerError(f"The quota {text!r} asks for no posts. Give a number above zero.")
    return quotas


def _combination_named(name: str) -> str:
    if name.strip().upper() in (NO_ASPECTS, ONLY_SPANS):
        return name.strip().upper()
    sentiments = [SCHEME.label_named(part) for part in name.split("+")]
    if None in sentiments:
        raise LabelerError(
            f"{name.strip()!r} is not a combination. Join POS, NEU and NEG with +, or write NONE."
        )
    return combination(filter(None, sentiments))


def derive_quotas(counts: Mapping[str, int], size: int = DERIVED_SIZE) -> dict[str, int]:
    """About `size` posts in the proportions of `counts`, with every combination seen kept."""
    total = sum(counts.values())
    return {
        name: max(min(count, _RARE_QUOTA), math.floor(size * count / total + 0.5))
        for name, count in sorted(counts.items())
        if count
    }


def in_random_order(post_ids: Iterable[str], seed: int) -> list[str]:
    """Shuffle by hash, so that the result depends on neither import order nor Python's version."""
    return sorted(post_ids, key=lambda post_id: digest(seed, post_id))


def fill_quotas(
    candidates: Iterable[tuple[str, str]], quotas: Quotas, texts: Texts, kept: Collection[str] = ()
) -> dict[str, str]:
    """Take (post id, combination) pairs in order for as long as their quota has room.

    Those in `kept` go first. Of the others, near-duplicates of an earlier one are passed over.
    """
    groups = defaultdict(list)
    for post_id, name in sorted(candidates, key=lambda pair: pair[0] not in kept):
        groups[name].append(post_id)
    taken: dict[str, str] = {}
    for name, wanted in quotas.items():
        chosen = groups[name][:wanted]
        if not all(post_id in kept for post_id in chosen):
            seen, pairs = SeenTexts(), zip(groups[name], texts(groups[name]), strict=True)
            chosen = [*islice((x for x, text in pairs if seen.admit(text) or x in kept), wanted)]
        taken |= dict.fromkeys(chosen, name)
    return taken
