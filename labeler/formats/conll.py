"""CoNLL: a word and its tag on each line, and an empty line after each post."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path
from typing import Any, TextIO

from labeler.core.claims import Claim, Mark
from labeler.core.errors import LabelerError
from labeler.core.posts import Post, Span, word_spans
from labeler.formats.output import Output, post_record
from labeler.formats.rows import Row, at_row, lines_of
from labeler.formats.tokens import tokenised

_TAG = re.compile(r"O|_|(?P<place>[BIESTLU])(?:[-_](?P<label>\S+))?", re.IGNORECASE)
_NOTE = re.compile(r"# ?(?P<name>\w+) ?= (?P<value>.*)")
_PICTURE = re.compile(r"IMGID:(\S+)")  # as the Twitter entity data sets give it
_UNLABELLED = "_"
_ANY_ASPECT = "ASP"


def looks_like(lines: Iterable[str]) -> bool:
    rows = [line.split() for line in lines if line.strip() and not _is_about_post(line.strip())]
    is_tagged = all(len(row) > 1 and _TAG.fullmatch(row[-1]) for row in rows)
    return is_tagged and any(row[-1] in ("O", _UNLABELLED) for row in rows)


def _is_about_post(line: str) -> bool:
    return bool(_NOTE.match(line) or _PICTURE.fullmatch(line) or line.startswith("-DOCSTART-"))


def read(path: Path, _: object) -> Iterator[Row]:
    numbered = ((number, line.strip(" \t\r\n")) for number, line in enumerate(lines_of(path), 1))
    for is_filled, block in groupby(numbered, lambda each: bool(each[1])):
        if is_filled and (row := _row(list(block))):
            yield row


def _row(lines: list[tuple[int, str]]) -> Row | None:
    cells: dict[str, Any] = {}
    words: list[str] = []
    tags: list[re.Match[str]] = []
    for number, line in lines:
        with at_row(f"line {number}"):
            if not words and (note := _NOTE.fullmatch(line)):
                cells |= _noted(note["name"], note["value"])
            elif picture := _PICTURE.fullmatch(line):
                cells["image"] = picture[1] if "." in picture[1] else f"{picture[1]}.jpg"
            elif not line.startswith("-DOCSTART-"):
                word, *rest = re.split(r"[ \t]+", line)
                if not rest or not (tag := _TAG.fullmatch(rest[-1])):
                    raise ValueError("it is not a word followed by a tag such as O, B-POS or I-POS")
                words.append(word)
                tags.append(tag)
    if not words:
        return None
    place = f"line {lines[0][0]}"
    with at_row(place):
        spans = _aligned(words, str(cells.setdefault("text", " ".join(words))))
    is_labelled = any(tag[0] != _UNLABELLED for tag in tags)
    return Row(place, cells, [Claim(_marks(spans, tags))] if is_labelled else [])


def _noted(name: str, value: str) -> dict[str, Any]:
    if name != "json":
        return {"id" if name == "sent_id" else name: value}
    if not isinstance(fields := json.loads(value), dict):
        raise ValueError("`# json` must hold an object")
    return fields


def _aligned(words: list[str], text: str) -> list[Span]:
    spans, position = [], 0
    for word in words:
        start = text.find(word, position)
        if start < 0 or text[position:start].strip():
            raise ValueError(f"the word {word[:40]!r} is not the next in its `# text`")
        position = start + len(word)
        spans.append(Span(start, position))
    return spans


def _marks(spans: list[Span], tags: list[re.Match[str]]) -> list[Mark]:
    """BIO, BIOES and BILOU, and the scheme with T for every word of an aspect."""
    marks: list[Mark] = []
    is_open = False
    for span, tag in zip(spans, tags, strict=True):
        place = (tag["place"] or "O").upper()
        label = None if (tag["label"] or "").upper() == _ANY_ASPECT else tag["label"]
        if place in "IELT" and is_open and label in (None, marks[-1].sentiment):
            marks[-1] = marks[-1]._replace(end=span.end)
        elif place != "O":
            marks.append(Mark(None, span.start, span.end, label))
        is_open = place in "BIT"
    return marks


def write(posts: Iterable[Post], output: Output, file: TextIO) -> None:
    """Comments hold the text and the other fields, so that the file reads back the same."""
    if output.task.labels_whole_post:
        raise LabelerError("CoNLL tags cannot hold a whole post's sentiment. Use another format.")
    for post in posts:
        words, aspects = tokenised(post, word_spans, output)
        tags = ["O" if aspects or post.aspects is not None else _UNLABELLED] * len(words)
        for indices, aspect in aspects:
            for index in indices:
                tags[index] = f"{'BI'[index > indices.start]}-{aspect.sentiment or _ANY_ASPECT}"
        fields = {k: v for k, v in post_record(post, output.task).items() if v is not None}
        fields.pop("aspects", None)
        simple = {name: fields.pop(name) for name in ("id", "text") if _is_one_line(fields[name])}
        file.writelines(f"# {name} = {value}\n" for name, value in simple.items())
        file.write(f"# json = {json.dumps(fields)}\n")
        file.writelines(f"{word}\t{tag}\n" for word, tag in zip(words, tags, strict=True))
        file.write("\n")


def _is_one_line(value: str) -> bool:
    return value.splitlines() == [value] == [value.strip()]
