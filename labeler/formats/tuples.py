"""A text, `####` and its label on each line, as the ASTE, TASD and ASQP data sets have them."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from labeler.core.claims import Claim, Mark
from labeler.core.locating import occurrences
from labeler.core.posts import MAX_ASPECTS, Span
from labeler.formats import conll
from labeler.formats.aspect_lists import literal, term_mark
from labeler.formats.rows import Row, Skipped, bad_row
from labeler.formats.source import Source

_TAGS = re.compile(r"(?!\[[(\[])\S+=[A-Z]")  # The=O sand=T-POS


def looks_like(lines: list[str]) -> bool:
    labels = [line.rpartition("####")[2].strip() for line in lines if "####" in line]
    return 2 * sum(x.startswith("[") or bool(_TAGS.match(x)) for x in labels) > len(lines)


def read(source: Source, _: object) -> Iterator[Row | Skipped]:
    has_opinions = _has_opinions(source.opening)
    for number, line in enumerate(map(str.strip, source.lines()), 1):
        if line:
            try:
                yield _row(f"line {number}", line, has_opinions)
            except ValueError as error:
                yield bad_row(f"line {number}", error, line)


def _row(place: str, line: str, has_opinions: bool) -> Row:
    text, found, label = (part.strip() for part in line.rpartition("####"))
    if not found:
        raise ValueError("it has no #### between its text and its label")
    if not label:
        return Row(place, {"text": text}, [])
    if _TAGS.match(label):
        return conll.row_of_words(place, [x.rpartition("=")[::2] for x in label.split()], {})
    words = [Span(*match.span()) for match in re.finditer(r"\S+", text)]
    marks, opinions = [], set()
    for each in _tuples(label):
        term, category, sentiment, opinion = _parts(each, has_opinions)
        if opinion not in (None, "NULL", [], [-1]):
            opinions.add(str(opinion))
        if isinstance(term, str):
            mark = term_mark(term, sentiment, category)
        else:
            mark = _numbered_mark(term, words)._replace(sentiment=sentiment, category=category)
        marks.append(mark)
    return Row(place, {"text": text}, [Claim(_placed(marks, text), left_out=len(opinions))])


def _placed(marks: list[Mark], text: str) -> list[Mark]:
    """Give offsets to a term that occurs twice, where the line itself shows which is meant.

    A tuple's term is copied from the text, so it has that case, and it is no part of another
    tuple's term. The same tuple as often as the term occurs is one for each occurrence.
    """
    terms = {x.text for x in marks[:MAX_ASPECTS] if x.start is None and isinstance(x.text, str)}
    found = {term: occurrences(text, term) for term in terms}
    if all(len(spans) < 2 for spans in found.values()):
        return marks
    taken = [spans[0] for spans in found.values() if len(spans) == 1]
    times = Counter(map(repr, marks))
    placed = []
    for mark in marks:
        spans = found.get(mark.text, [])
        if len(spans) > 1:
            free = [x for x in spans if not any(y.start < x.end and x.start < y.end for y in taken)]
            exact = [x for x in free if text[slice(*x)] == mark.text] or free
            if meant := next((x for x in (free, exact) if len(x) in (1, times[repr(mark)])), None):
                placed += [mark._replace(text=None, start=x.start, end=x.end) for x in meant]
                continue
        placed.append(mark)
    return [*{repr(mark): mark for mark in placed}.values()]


def _tuples(label: str) -> list[Any]:
    try:
        tuples = literal(label)
    except ValueError:
        tuples = None
    is_list = isinstance(tuples, list)
    if not is_list or not all(isinstance(x, list | tuple) and 2 <= len(x) <= 4 for x in tuples):
        raise ValueError("its label is not a list of tuples such as ('wine', 'drinks', 'positive')")
    return list(tuples)


def _parts(given: Any, has_opinions: bool) -> tuple[Any, Any, Any, Any]:
    """The aspect, its category, its sentiment and the words that give the opinion."""
    if len(given) == 2:
        return given[0], None, given[1], None
    if len(given) == 3 and (has_opinions or not isinstance(given[1], str)):
        return given[0], None, given[2], given[1]
    return given[0], given[1], given[2], given[3] if len(given) == 4 else None


def _has_opinions(lines: list[str]) -> bool:
    """The middle of a triple is a category or an opinion. Only opinions are always in the text."""
    found: list[bool] = []
    for line in lines:
        text, _, label = line.rpartition("####")
        with suppress(ValueError):
            found += [str(x[1]).lower() in text.lower() for x in _tuples(label) if x[1] != "NULL"]
    return all(found)


def _numbered_mark(numbers: Any, words: list[Span]) -> Mark:
    """From the numbers of its words, counted from 0."""
    if numbers in ([], [-1]):
        return Mark(is_implicit=True)
    is_list = isinstance(numbers, list | tuple)
    if not is_list or not all(type(x) is int and 0 <= x < len(words) for x in numbers or [None]):
        raise ValueError(f"the words {str(numbers)[:40]} are not among its {len(words)}")
    return Mark(None, words[min(numbers)].start, words[max(numbers)].end)
