"""Which stored posts stand for rows that have no id, where no post came from just such a row."""

import json
from collections import defaultdict, deque
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from labeler.core.posts import Post


class _Shape(NamedTuple):
    columns: frozenset[str]
    has_picture: bool


def paired(rows: Mapping[int, Post], stored: Sequence[Post]) -> dict[int, Post]:
    """Pair rows with posts of the same text, one to one, equal ones first.

    They must agree wherever both have a value, and one must have all the columns of the other. So
    a file that has gained a column or pictures still finds its posts.
    """
    by_shape = defaultdict(list)
    for each in stored:
        by_shape[_shape(each)].append(each)
    waiting: dict[tuple[_Shape, _Shape], dict[str, deque[Post]]] = {}
    taken: set[str] = set()

    def take(row: Post, shape: _Shape) -> Post | None:
        own = _shape(row)
        if not (own.columns <= shape.columns or shape.columns <= own.columns):
            return None
        shared = _Shape(own.columns & shape.columns, own.has_picture and shape.has_picture)
        if (shape, shared) not in waiting:
            waiting[shape, shared] = defaultdict(deque)
            for post in by_shape.get(shape, ()):
                waiting[shape, shared][_values(post, shared)].append(post)
        queue = waiting[shape, shared][_values(row, shared)]
        while queue and queue[0].id in taken:
            queue.popleft()
        if queue:
            taken.add(queue[0].id)
        return queue[0] if queue else None

    found = {index: post for index, row in rows.items() if (post := take(row, _shape(row)))}
    for index in sorted(rows.keys() - found.keys()):
        if post := next(filter(None, (take(rows[index], shape) for shape in by_shape)), None):
            found[index] = post
    return found


def attached(rows: Mapping[int, Post], stored: Sequence[Post]) -> dict[int, list[Post]]:
    """For rows that have no other columns: they bring a label or picture for all of a text's posts.

    Several rows are dealt out over the posts, so that every row and every post has a partner.
    """
    indexes_of, posts_of = defaultdict(list), defaultdict(list)
    for index, row in rows.items():
        indexes_of[row.image].append(index)
    for post in stored:
        posts_of[post.image].append(post)
    found = defaultdict(list)
    for image, indexes in indexes_of.items():
        if image is None:
            targets = posts_of.get(None) or stored
        else:
            targets = posts_of.get(image) or ([] if None in indexes_of else posts_of.pop(None, []))
        for turn in range(max(len(indexes), len(targets)) if targets else 0):
            found[indexes[turn % len(indexes)]].append(targets[turn % len(targets)])
    return found


def _shape(post: Post) -> _Shape:
    return _Shape(frozenset(post.extra or ()), bool(post.image))


def _values(post: Post, shape: _Shape) -> str:
    cells = {name: str(x) for name, x in (post.extra or {}).items() if name in shape.columns}
    return json.dumps([cells, shape.has_picture and post.image], sort_keys=True)
