"""Other models' answers, from the LLM teacher or from a file. They are never labels.

They are kept by the text's hash, so they also serve posts that are not in the project. Rows are
only added, and a source's newest answer for a text is the one in use.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlalchemy import Connection, func, select

from labeler.core.posts import Aspect, digest, renamed
from labeler.core.scheme import Scheme
from labeler.store.database import chunks, task_of
from labeler.store.revisions import aspects_as_json, aspects_from_json
from labeler.store.tables import suggestions

Aspects = tuple[Aspect, ...]
_BEFORE_EDITION = "\x1f"
_BEFORE_CONTEXT = "\x1e"


class Call(NamedTuple):
    """One answer of the LLM, with its cost."""

    text: str
    aspects: Aspects | None
    examples: int
    """The labels that there were to take examples from."""
    input_tokens: int
    output_tokens: int
    dropped: int


@dataclass(frozen=True, slots=True)
class LlmUsage:
    calls: int
    input_tokens: int
    output_tokens: int
    unanswered: int
    """Calls that were refused, or whose reply could not be read."""
    dropped_aspects: int
    """Those whose words were not in the post, or whose label or category was unknown."""

    def __str__(self) -> str:
        return (
            f"{self.calls:,} calls, with {self.input_tokens:,} tokens in and "
            f"{self.output_tokens:,} out. No usable answer: {self.unanswered:,}. "
            f"Aspects dropped as not in the post or the scheme: {self.dropped_aspects:,}."
        )


def edition_of(source: str, edition: str, context: str = "") -> str:
    """An edition is asked afresh. Until it has answered, an earlier one's answer stands.

    What it answers when it is shown a context stands only for that context.
    """
    return source + _BEFORE_EDITION + edition + (context and _BEFORE_CONTEXT + digest(context))


def _without_edition(source: str) -> str:
    return source.partition(_BEFORE_EDITION)[0]


def _rows_for(connection: Connection, texts: Iterable[str]) -> Iterator[tuple[str, Any]]:
    """Oldest first for each text."""
    by_digest = {digest(text): text for text in texts}
    for chunk in chunks(by_digest):
        query = select(suggestions).where(suggestions.c.text_digest.in_(chunk))
        for row in connection.execute(query.order_by(suggestions.c.id)):
            yield by_digest[row.text_digest], row


def advice_for(
    connection: Connection, texts: Iterable[str], context: str = ""
) -> dict[str, dict[str, Aspects]]:
    """By text, then by source. A text that no source has answered is left out."""
    found: dict[str, dict[str, Aspects]] = defaultdict(dict)
    scheme = task_of(connection).scheme
    for text, row in _rows_for(connection, texts):
        shown = row.source.partition(_BEFORE_CONTEXT)[2]
        if row.aspects is not None and shown == (context and digest(context)):
            aspects = renamed(aspects_from_json(row.aspects), scheme)
            found[text][_without_edition(row.source)] = _within(scheme, aspects)
    return dict(found)


def _within(scheme: Scheme, aspects: Aspects) -> Aspects:
    """Without the names that have since been removed from the scheme."""
    kept = (
        Aspect(
            *x.span,
            x.sentiment if x.sentiment in scheme.labels else None,
            x.category if x.category in scheme.categories else None,
        )
        for x in aspects
    )
    return tuple(x for x in kept if x.category or not x.is_implicit)


def sources(connection: Connection) -> list[str]:
    return sorted(
        {*map(_without_edition, connection.scalars(select(suggestions.c.source).distinct()))}
    )


def last_id(connection: Connection) -> int:
    return connection.scalar(select(func.max(suggestions.c.id))) or 0


def add_imported(
    connection: Connection, import_id: int, source: str, answers: Iterable[tuple[str, Aspects]]
) -> int:
    """`answers` are texts with their aspects. Return how many were new or changed."""
    by_text = dict(answers)
    known = advice_for(connection, by_text)
    new = {text: x for text, x in by_text.items() if known.get(text, {}).get(source) != x}
    if rows := [_row(source, *each) | {"import_id": import_id} for each in new.items()]:
        connection.execute(suggestions.insert(), rows)
    return len(rows)


def add_calls(connection: Connection, source: str, calls: Sequence[Call]) -> None:
    costs = Call._fields[2:]
    rows = [_row(source, *x[:2]) | dict(zip(costs, x[2:], strict=True)) for x in calls]
    if rows:
        connection.execute(suggestions.insert(), rows)


def _row(source: str, text: str, aspects: Aspects | None) -> dict[str, Any]:
    listed = None if aspects is None else aspects_as_json(aspects)
    return {"source": source, "text_digest": digest(text), "aspects": listed}


def examples_at_last_call(
    connection: Connection, source: str, texts: Iterable[str]
) -> dict[str, int]:
    """For those of the texts that the LLM was asked about."""
    return {text: x.examples for text, x in _rows_for(connection, texts) if x.source == source}


def llm_usage(connection: Connection) -> LlmUsage | None:
    column = suggestions.c
    counts = func.count(), func.count(column.aspects)
    sums = map(func.sum, (column.input_tokens, column.output_tokens, column.dropped))
    query = select(*counts, *sums).where(column.examples.is_not(None))
    calls, answered, read, wrote, dropped = [*connection.execute(query).one()]
    return LlmUsage(calls, read, wrote, calls - answered, dropped) if calls else None
