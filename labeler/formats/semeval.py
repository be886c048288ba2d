"""The XML of SemEval's aspect tasks of 2014 to 2016, and of MAMS."""

from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException, ElementTree

from labeler.core.claims import Claim, Mark
from labeler.formats.rows import Row, RowError, check_whole_size


def read(path: Path, _: object) -> Iterator[Row]:
    check_whole_size(path.stat().st_size)
    try:
        root = ElementTree.parse(path).getroot()
    except ParseError as error:
        raise RowError(f"line {error.position[0]}: not valid XML ({error}). Correct it.") from None
    except (DefusedXmlException, LookupError, ValueError):
        raise RowError(
            "line 1: it defines entities, or has an odd encoding. Save plain UTF-8 XML."
        ) from None
    sentences = [] if root is None else _named(root, "sentence")
    if not sentences:
        raise RowError(
            "line 1: it has no <sentence>, so it is not SemEval's XML. Use another format."
        )
    marks = [_marks(each) for each in sentences]
    # A test file has no aspects at all, and that does not say that its sentences have none.
    is_labelled = any(marks)
    for number, (sentence, found) in enumerate(zip(sentences, marks, strict=True), 1):
        text = "".join(part for each in _named(sentence, "text") for part in each.itertext())
        cells = {name.lower(): value for name, value in sentence.attrib.items()} | {"text": text}
        yield Row(f"sentence {number}", cells, [Claim(found)] if is_labelled else [])


def _named(parent: Element, *names: str) -> list[Element]:
    return [each for each in parent.iter() if each.tag.rpartition("}")[2].lower() in names]


def _marks(sentence: Element) -> list[Mark]:
    """An opinion whose target is NULL is about nothing in the text."""
    return [
        Mark(words, each.get("from"), each.get("to"), each.get("polarity"))
        for each in _named(sentence, "aspectterm", "opinion")
        if (words := each.get("term", each.get("target", "NULL"))) != "NULL"
    ]
