"""Read-only queries of the scorer's tables: all that others may import from the scorer."""
