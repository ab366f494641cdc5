"""Read-only queries of the learner's tables: all that others may import from the learner."""
