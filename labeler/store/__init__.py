"""Everything labeler keeps in SQL. Queries take a connection, so callers own transactions."""
