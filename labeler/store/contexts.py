"""Background about posts, kept by generator and template."""

from collections.abc import Iterable, Iterator

from sqlalchemy import ColumnElement, Connection, exists, select

from labeler.core.contexts import IMPORTED, Context, Source
from labeler.store.database import CHUNK, chunks, upsert
from labeler.store.tables import contexts, template_choices


def _is_from(source: Source) -> ColumnElement[bool]:
    return (contexts.c.generator == source.generator) & (contexts.c.template == source.template)


def has_context(post_id: ColumnElement[str], source: Source) -> ColumnElement[bool]:
    return exists().where(contexts.c.post_id == post_id, _is_from(source) | _is_from(IMPORTED))


def contexts_from(connection: Connection, source: Source, ids: Iterable[str]) -> dict[str, str]:
    query = select(contexts.c.post_id, contexts.c.text).where(_is_from(source))
    return {
        post_id: text
        for chunk in chunks(ids)
        for post_id, text in connection.execute(query.where(contexts.c.post_id.in_(chunk)))
    }


def contexts_in_use(connection: Connection, source: Source, ids: Iterable[str]) -> dict[str, str]:
    """Each post's context: the one that was imported without a source, or else `source`'s."""
    ids = list(ids)
    return contexts_from(connection, source, ids) | contexts_from(connection, IMPORTED, ids)


def save_contexts(connection: Connection, found: Iterable[Context]) -> None:
    rows = ({"post_id": x.post_id, "text": x.text} | x.source._asdict() for x in found)
    upsert(connection, contexts, list(rows))


def all_contexts(connection: Connection) -> Iterator[Context]:
    query = select(contexts).order_by(*contexts.primary_key).execution_options(yield_per=CHUNK)
    for row in connection.execute(query):
        yield Context(row.post_id, Source(row.generator, row.template), row.text)


def chosen_template(connection: Connection) -> str | None:
    query = select(template_choices.c.template).order_by(template_choices.c.id.desc()).limit(1)
    name: str | None = connection.scalar(query)
    return name


def choose_template(connection: Connection, name: str) -> None:
    connection.execute(template_choices.insert().values(template=name))
