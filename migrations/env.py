"""Runs the migrations on labeler's own connection or, from Alembic's command line, on a new one."""

from alembic import context
from sqlalchemy import Connection

from labeler.settings import default_project_folder, load_settings
from labeler.store.database import database_url, make_engine
from labeler.store.tables import metadata


def migrate(connection: Connection) -> None:
    context.configure(connection, target_metadata=metadata, render_as_batch=True)
    with context.begin_transaction():
        context.run_migrations()


if (given := context.config.attributes.get("connection")) is not None:
    migrate(given)
else:
    folder = default_project_folder()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    engine = make_engine(database_url(folder, load_settings(folder).database))
    with engine.execution_options(
        writes=True, folder_prefix=f"{folder.resolve()}/"
    ).begin() as opened:
        migrate(opened)
    engine.dispose()
