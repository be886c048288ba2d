"""The XML of SemEval's aspect tasks of 2014 to 2016, and of MAMS."""

import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException, ElementTree

from labeler.core.claims import Claim, Mark
from labeler.formats.aspect_lists import term_mark
from labeler.formats.rows import NO_ASPECT_AT_ALL, Row, RowError
from labeler.formats.source import Source, check_encoding

# Editors leave "UTF-8" or "UTF-16" in the declaration whatever they save, so those are not trusted.
_DECLARED_ENCODING = re.compile(rb"<\?xml[^>]*encoding=.((?![Uu][Tt][Ff])[\w-]+)")


def read(source: Source, _: object) -> Iterator[Row]:
    with source.file.open("rb") as file:
        declared = _DECLARED_ENCODING.match(file.read(200))
    if declared and not source.encoding:
        check_encoding(name := declared[1].decode())
        source.encoding = name
    try:
        root = ElementTree.fromstring(source.text().lstrip())
    except ParseError as error:
        raise RowError(f"line {error.position[0]}: not valid XML ({error}). Correct it.") from None
    except DefusedXmlException:
        raise RowError("line 1: it defines entities. Save it as plain XML.") from None
    sentences = _named(root, "sentence")
    if not sentences:
        raise RowError(
            "line 1: it has no <sentence>, so it is not SemEval's XML. Use another format."
        )
    marks = [_marks(each) for each in sentences]
    # A test file has no aspects at all, and that does not say that its sentences have none.
    is_labelled = any(marks)
    has_spans = any({"term", "target"} & {*x.attrib} for x in _named(root, "aspectterm", "opinion"))
    if not is_labelled:
        source.notes.append(NO_ASPECT_AT_ALL)
    for number, (sentence, found) in enumerate(zip(sentences, marks, strict=True), 1):
        text = "".join(part for each in _named(sentence, "text") for part in each.itertext())
        cells = {name.lower(): value for name, value in sentence.attrib.items()} | {"text": text}
        claim = Claim(found, lacks_spans=not has_spans)
        yield Row(f"sentence {number}", cells, [claim] if is_labelled else [])


def _named(parent: Element, *names: str) -> list[Element]:
    return [each for each in parent.iter() if each.tag.rpartition("}")[2].lower() in names]


def _marks(sentence: Element) -> list[Mark]:
    """An opinion whose target is NULL is implicit. So is a category of 2014, which has none."""
    return [
        term_mark(
            each.get("term", each.get("target", "NULL")),
            *map(each.get, ("polarity", "category", "from", "to")),
        )
        for each in _named(sentence, "aspectterm", "opinion", "aspectcategory")
    ]
