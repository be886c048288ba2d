"""Finding near-duplicates among a million texts, by MinHash (Broder, 1997).

Hashes only choose which pairs to compare, and each pair is then checked word by word. So no false
pair is found, but a true one can be missed.
"""

from collections.abc import Iterable, Sequence
from itertools import accumulate, chain
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from labeler.core.posts import SHARED_WORDS, digest, plain_words, text_key

_FEWEST_WORDS = 5  # "The food was good" is not a copy of "The food was not good"
_HASHES = 64
_LEAST_EQUAL_HASHES = 38  # near-duplicates have 51 or more on average
_FACTORS = np.array([int(digest(n)[:8], 16) | 1 for n in range(_HASHES)], np.uint32)
_AT_ONCE = 500
_LOW_HALF = 2**32 - 1


def sketches(texts: Iterable[Iterable[str]]) -> list[bytes | None]:
    """For each text's words: 64 MinHash bytes, then a hash of each word. None if it is too short.

    They are stored, so this must give the same bytes in every release.
    """
    hashed = [{*map(crc32, map(str.encode, words))} for words in texts]
    long = [each for each in hashed if len(each) >= _FEWEST_WORDS]
    made = chain.from_iterable(
        _sketches(long[start : start + _AT_ONCE]) for start in range(0, len(long), _AT_ONCE)
    )
    return [next(made) if len(each) >= _FEWEST_WORDS else None for each in hashed]


def _sketches(hashed: Sequence[set[int]]) -> list[bytes]:
    words = np.fromiter(chain.from_iterable(hashed), "<u4")
    bounds = [*accumulate(map(len, hashed), initial=0)]
    least = np.stack([np.minimum.reduceat(words * x, bounds[:-1]) for x in _FACTORS], axis=1)
    heads, tails = (least >> 8).astype(np.uint8).tobytes(), words.tobytes()
    return [
        heads[n * _HASHES : (n + 1) * _HASHES] + tails[4 * bounds[n] : 4 * bounds[n + 1]]
        for n in range(len(hashed))
    ]


def matches(queries: Sequence[bytes], others: Sequence[bytes]) -> dict[int, int]:
    """Index of a query to that of a near-duplicate among `others`, for those that have one."""
    return _matches(queries, others, np.full(len(queries), len(others)))


def earlier_matches(ordered: Sequence[bytes], start: int) -> dict[int, int]:
    """Index of a sketch from `start` on to that of a near-duplicate before it."""
    found = _matches(ordered[start:], ordered, np.arange(start, len(ordered)))
    return {start + index: other for index, other in found.items()}


def _matches(
    queries: Sequence[bytes], others: Sequence[bytes], limits: NDArray[np.intp]
) -> dict[int, int]:
    """In each band of four hashes, a query is compared with the first other that shares it."""
    if not queries or not others:
        return {}
    ours, theirs = _heads(queries), _heads(others)
    our_sizes, their_sizes = (np.fromiter(map(len, x), int) - _HASHES for x in (queries, others))
    found: dict[int, int] = {}
    is_open, last_tried = np.ones(len(queries), bool), np.full(len(queries), -1)
    for our_band, their_band in zip(ours.view(np.uint32).T, theirs.view(np.uint32).T, strict=True):
        rows = np.flatnonzero(is_open)
        rows, tried = _first_sharing(_joined(our_band[rows], rows), their_band)
        is_new = (tried < limits[rows]) & (tried != last_tried[rows])
        rows, tried = rows[is_new], tried[is_new]
        last_tried[rows] = tried
        equal = np.bitwise_count((ours[rows] == theirs[tried]).view(np.uint64)).sum(1)
        sizes = np.stack([our_sizes[rows], their_sizes[tried]])
        # With sizes too far apart, too few words can be shared.
        is_likely = (equal >= _LEAST_EQUAL_HASHES) & (sizes.min(0) >= SHARED_WORDS * sizes.max(0))
        likely = np.flatnonzero(is_likely)
        for start in range(0, len(likely), _AT_ONCE):
            some = likely[start : start + _AT_ONCE]
            pairs = zip(rows[some].tolist(), tried[some].tolist(), strict=True)
            words = b"".join([queries[x][_HASHES:] + others[y][_HASHES:] for x, y in pairs])
            near = some[_share_enough(np.frombuffer(words, "<u4"), sizes[:, some].sum(0) // 4)]
            found.update(zip(rows[near].tolist(), tried[near].tolist(), strict=True))
            is_open[rows[near]] = False
    return found


def _joined(high: NDArray[np.integer], low: NDArray[np.integer]) -> NDArray[np.uint64]:
    """Pairs as sorted single numbers, which numpy sorts many times faster than it does pairs."""
    return np.sort(high.astype(np.uint64) << 32 | low.astype(np.uint64))


def _first_sharing(
    asked: NDArray[np.uint64], band: NDArray[np.uint32]
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Of (value, row) pairs, the rows whose value is in `band`, and where it first is."""
    known = _joined(band, np.arange(len(band)))
    first = known[np.searchsorted(known, asked >> 32 << 32).clip(max=len(known) - 1)]
    is_shared = first >> 32 == asked >> 32
    rows, places = ((x[is_shared] & _LOW_HALF).astype(np.intp) for x in (asked, first))
    return rows, places


def _share_enough(words: NDArray[np.uint32], counts: NDArray[np.intp]) -> NDArray[np.bool_]:
    """`are_near_duplicates` for many pairs, given both texts' words end to end, and how many."""
    every = _joined(np.repeat(np.arange(len(counts)), counts), words)
    twice = (every[1:][every[1:] == every[:-1]] >> 32).astype(np.intp)
    shared = np.bincount(twice, minlength=len(counts))
    return shared >= SHARED_WORDS * (counts - shared)


def _heads(items: Sequence[bytes]) -> NDArray[np.uint8]:
    return np.frombuffer(b"".join([x[:_HASHES] for x in items]), np.uint8).reshape(-1, _HASHES)


def resemble(texts: Sequence[str], keys: set[str], others: Sequence[bytes]) -> list[bool]:
    """Whether each text has one of the `keys`, or is a near-duplicate of one of the sketches."""
    long = {n: x for n, x in enumerate(sketches(map(plain_words, texts))) if x}
    places = [*long]
    near = {places[each] for each in matches([*long.values()], others)}
    return [n in near or text_key(text) in keys for n, text in enumerate(texts)]


def among(texts: Sequence[str], others: Sequence[str]) -> list[bool]:
    """Whether each text is one of `others`, or a retweet or near-duplicate of one."""
    known = [*filter(None, sketches(map(plain_words, others)))]
    return resemble(texts, {*map(text_key, others)}, known)
