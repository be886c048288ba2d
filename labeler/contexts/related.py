"""The pool's context: what other posts say about the same aspect or picture. It is only quoted."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from sqlalchemy import Connection

from labeler.core.locating import occurrences
from labeler.core.posts import IMPLICIT, Post, Span, are_near_duplicates, one_line, plain_words
from labeler.core.predictions import Prediction
from labeler.store import posts
from labeler.store.posts import Quotable

_SEARCHED_POSTS = 20_000
_COMPARED_POSTS = 50
_QUOTES = 3
_AROUND = 110


class Quote(NamedTuple):
    post_id: str
    text: str
    about: str | None
    """The aspect that it shares, or None for the picture."""


def related_posts(
    connection: Connection, asked: Sequence[tuple[Post, Prediction]], alpha: float
) -> dict[str, list[Quote]]:
    """For the hard ones among these posts. Only train posts are quoted, and never a label."""
    hard = [(post, found) for post, found in asked if found.is_hard(alpha)]
    if not hard:
        return {}
    pool = _indexed(tuple(posts.quotable_posts(connection, _SEARCHED_POSTS)))
    return {post.id: quotes for post, found in hard if (quotes := pool.quotes_for(post, found))}


class _Pool:
    def __init__(self, found: Sequence[Quotable]) -> None:
        self._posts = found
        self._words = [frozenset(plain_words(each.text)) for each in found]
        self._by_word: Mapping[str, list[int]] = defaultdict(list)
        self._by_picture: Mapping[str | None, list[int]] = defaultdict(list)
        for index, (post, words) in enumerate(zip(found, self._words, strict=True)):
            self._by_picture[post.image].append(index)
            for word in words:
                self._by_word[word].append(index)

    def quotes_for(self, post: Post, prediction: Prediction) -> list[Quote]:
        """The picture and the aspects, hardest first, take turns. Copies of a text say nothing."""
        words = frozenset(plain_words(post.text))
        marked = (x for x in prediction.aspects if x.span not in (IMPLICIT, post.whole_span))
        names = [post.text[slice(*x.span)] for x in sorted(marked, key=lambda x: x.delta)]
        sources = [self._about(name, words) for name in dict.fromkeys(names[:_QUOTES])]
        if post.image:
            same = self._closest(self._by_picture[post.image], words)
            sources.insert(0, ((index, Span(0, _AROUND), None) for index in same))
        seen, quotes = [words], list[Quote]()
        for source in sources * _QUOTES:
            for index, span, about in source if len(quotes) < _QUOTES else ():
                if not any(are_near_duplicates(self._words[index], each) for each in seen):
                    seen.append(self._words[index])
                    other = self._posts[index]
                    quotes.append(Quote(other.id, _excerpt(other.text, span), about))
                    break
        return quotes

    def _about(self, name: str, words: frozenset[str]) -> Iterator[tuple[int, Span, str | None]]:
        rarest = min((self._by_word[word] for word in plain_words(name)), key=len)
        for index in self._closest(rarest, words):
            for span in occurrences(self._posts[index].text, name)[:1]:
                yield index, span, name

    def _closest(self, indexes: Sequence[int], words: frozenset[str]) -> list[int]:
        """By the words that they share with the post, where a rare one counts for more."""

        def likeness(index: int) -> float:
            return sum(1 / len(self._by_word[word]) for word in sorted(words & self._words[index]))

        return sorted(indexes[:_COMPARED_POSTS], key=likeness, reverse=True)


_indexed = lru_cache(1)(_Pool)  # the loop asks at each ranking, and the pool seldom changes


def _excerpt(text: str, span: Span) -> str:
    start, end = max(0, span.start - _AROUND), span.end + _AROUND
    return "…" * (start > 0) + one_line(text[start:end]) + "…" * (end < len(text))
