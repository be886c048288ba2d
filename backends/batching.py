"""Batches of similar lengths, so that little of the work is padding."""

import random
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    import torch

PADDING = -1
_BATCHES_PER_SORT = 16


def padded_array(rows: Iterable[Sequence[int]]) -> NDArray[np.int64]:
    listed = [*rows]
    array = np.full((len(listed), max(map(len, listed))), PADDING, np.int64)
    for target, row in zip(array, listed, strict=True):
        target[: len(row)] = row
    return array


def padded(rows: Iterable[Sequence[int]], device: torch.device) -> torch.Tensor:
    import torch  # here, since a saved GMP uses this module and runs without torch

    return torch.from_numpy(padded_array(rows)).to(device)


def shuffled_batches[T](
    items: Sequence[T], size: int, length: Callable[[T], int], shuffler: random.Random
) -> list[list[T]]:
    shuffled = shuffler.sample(items, len(items))
    # A small set sorted whole would fall into the same batches in every epoch.
    sorted_at_once = size * max(1, min(_BATCHES_PER_SORT, len(items) // (3 * size)))
    batches = []
    for start in range(0, len(shuffled), sorted_at_once):
        part = sorted(shuffled[start : start + sorted_at_once], key=length)
        batches += [part[first : first + size] for first in range(0, len(part), size)]
    return shuffler.sample(batches, len(batches))


def map_by_length[T, Result](
    run: Callable[[list[T]], Iterable[Result]],
    items: Sequence[T],
    size: int,
    length: Callable[[T], int],
) -> list[Result]:
    """Run batches from the shortest up, and return the results in the order of `items`."""
    order = sorted(range(len(items)), key=lambda index: length(items[index]))
    results: dict[int, Result] = {}
    for start in range(0, len(order), size):
        indices = order[start : start + size]
        results.update(zip(indices, run([items[index] for index in indices]), strict=True))
    return [results[index] for index in range(len(items))]
