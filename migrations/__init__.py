"""Alembic migrations: the only way a schema comes to be. Revisions count up from 0001."""
