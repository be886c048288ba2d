"""CoNLL: a word and its tag on each line, and an empty line after each post.

PyABSA's ATEPC files add the sentiment as a third column, and repeat a post for each aspect.
"""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any, TextIO

from labeler.core.claims import Claim, Mark
from labeler.core.errors import LabelerError
from labeler.core.posts import Post, Span
from labeler.core.words import word_spans
from labeler.formats import aspect_lists
from labeler.formats.output import Output, post_record
from labeler.formats.rows import NO_ASPECT_AT_ALL, Row, Skipped, bad_row
from labeler.formats.source import Source
from labeler.formats.tokens import tokenised

_TAG = re.compile(r"O|_|(?P<place>[BIESTLU])(?:[-_](?P<label>\S.*))?", re.IGNORECASE)
_NOTE = re.compile(r"# ?(?P<name>\w+) ?= (?P<value>.*)")
_PICTURE = re.compile(r"IMGID:(\S+)")  # as the Twitter entity data sets give it
_ATEPC = re.compile(r"(.*)[ \t](?:O[ \t]+-\d+|([BI]-ASP)[ \t]+(\S+))")
_SPACED_TAG = re.compile(r"(\S+)[ \t](?:.*\t)?([BI]-\S[^\t]*)")  # as in B-very positive
_NO_SENTIMENT = ("-100", "-999")
_OURS = "# json = "
_UNLABELLED = "_"
_ANY_ASPECT = "ASP"
_ONLY_IN_COMMENTS = (
    "A CoNLL tag holds one label for a span. Categories and implicit aspects are only in each "
    "post's `# json` comment, which labeler reads back and other tools pass over."
)


def looks_like(lines: Iterable[str]) -> bool:
    tagged = [line for line in lines if not _is_about_post(line)]
    try:
        tags = [_word_and_tag(line)[1] for line in tagged]
    except ValueError:
        return False
    return any(tag in ("O", _UNLABELLED) for tag in tags)  # "Nice T-shirt" alone is no sign


def _is_about_post(line: str) -> bool:
    return bool(_NOTE.match(line) or _PICTURE.fullmatch(line) or line.startswith("-DOCSTART-"))


def read(source: Source, _: object) -> Iterator[Row | Skipped]:
    """A file in which every tag is O was never labelled, unless labeler wrote it."""
    is_labelled = any(line.startswith(_OURS) for line in source.opening) or any(
        isinstance(row, Row) and row.claims and row.claims[0].marks for row in _rows(source)
    )
    if not is_labelled:
        source.notes.append(NO_ASPECT_AT_ALL)
    for row in _rows(source):
        if isinstance(row, Row) and not is_labelled:
            row.claims = []
        yield row


def _rows(source: Source) -> Iterator[Row | Skipped]:
    numbered = ((number, line.strip(" \t\r\n")) for number, line in enumerate(source.lines(), 1))
    for is_filled, block in groupby(numbered, lambda each: bool(each[1])):
        if is_filled and (row := _row(list(block))):
            yield row


def _row(lines: list[tuple[int, str]]) -> Row | Skipped | None:
    cells: dict[str, Any] = {}
    tagged: list[tuple[str, str]] = []
    place = first = f"line {lines[0][0]}"
    try:
        for number, line in lines:
            place = f"line {number}"
            if not tagged and (note := _NOTE.fullmatch(line)):
                cells |= _noted(note["name"], note["value"])
            elif picture := _PICTURE.fullmatch(line):
                cells["image"] = picture[1] if "." in picture[1] else f"{picture[1]}.jpg"
            elif not line.startswith("-DOCSTART-"):
                tagged.append(_word_and_tag(line))
        place = first
        row = row_of_words(place, tagged, cells) if tagged else None
    except (ValueError, RecursionError) as error:
        return bad_row(place, error, [line for _, line in lines])
    if row and row.claims and _ATEPC.fullmatch(lines[-1][1]):
        marks = row.claims[0].marks or []
        row.claims[0].marks = [mark for mark in marks if mark.sentiment] or marks
        row.is_one_aspect = True
    return row


def _word_and_tag(line: str) -> tuple[str, str]:
    word, *rest = re.split(r"[ \t]+", line)
    if rest and _TAG.fullmatch(rest[-1]):
        return word, rest[-1]
    if not (atepc := _ATEPC.fullmatch(line)):
        if spaced := _SPACED_TAG.fullmatch(line):
            return spaced[1], spaced[2]
        raise ValueError("it is not a word followed by a tag such as O, B-POS or I-POS")
    word, tag, sentiment = atepc.groups()
    has_sentiment = tag and sentiment not in _NO_SENTIMENT
    return word.strip(), f"{tag[0]}-{sentiment}" if has_sentiment else tag or "O"


def row_of_words(place: str, tagged: Sequence[tuple[str, str]], cells: dict[str, Any]) -> Row:
    """Raises ValueError unless each word has a tag, and the words are those of any `text`."""
    words = [word for word, _ in tagged]
    tags = [tag for _, each in tagged if (tag := _TAG.fullmatch(each))]
    if len(tags) < len(words):
        raise ValueError("a word has no tag such as O, B-POS or T-POS")
    spans = _aligned(words, str(cells.setdefault("text", " ".join(words))))
    is_labelled = any(tag[0] != _UNLABELLED for tag in tags)
    claim = Claim(_marks(spans, tags))
    if isinstance(listed := cells.get("aspects"), list) and is_labelled:
        del cells["aspects"]
        claim = _with_categories(claim, listed)
    return Row(place, cells, [claim] if is_labelled else [])


def _with_categories(tagged: Claim, listed: list[Any]) -> Claim:
    """Our `# json` has the whole label where tags cannot. Tags that were edited since must tell."""
    claim = aspect_lists.claim_of(listed)
    first = {
        (x.start, x.end): x.sentiment for x in reversed(claim.marks or ()) if not x.is_implicit
    }
    in_tags = {(x.start, x.end): _tag_name(x.sentiment) for x in tagged.marks or ()}
    if in_tags != {span: _tag_name(label) for span, label in first.items()}:
        claim.problem = "its tags and the aspects in its `# json` differ"
    return claim


def _tag_name(label: Any) -> str:
    """Most readers of CoNLL split a line at spaces."""
    return "_".join(str(label or _ANY_ASPECT).split())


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
    if not output.task.has_spans:
        raise LabelerError("CoNLL tags cannot hold a whole post's sentiment. Use another format.")
    if output.task.categories:
        output.losses.append(_ONLY_IN_COMMENTS)
    for post in posts:
        words, aspects = tokenised(post, word_spans, output)
        tags = ["O" if aspects or post.aspects is not None else _UNLABELLED] * len(words)
        for indices, aspect in reversed(aspects):
            for index in indices:
                tags[index] = f"{'BI'[index > indices.start]}-{_tag_name(aspect.sentiment)}"
        fields = {k: v for k, v in post_record(post, output.task).items() if v is not None}
        if not any(each.category for each in post.aspects or ()):
            fields.pop("aspects", None)
        simple = {name: fields.pop(name) for name in ("id", "text") if _is_one_line(fields[name])}
        file.writelines(f"# {name} = {value}\n" for name, value in simple.items())
        file.write(f"{_OURS}{json.dumps(fields)}\n")
        file.writelines(f"{word}\t{tag}\n" for word, tag in zip(words, tags, strict=True))
        file.write("\n")


def _is_one_line(value: str) -> bool:
    return value.splitlines() == [value] == [value.strip()]
