"""The statistics behind every decision: paired and sequential tests, and drift.

Everything here is pure: no I/O, no clock, no randomness. `docs/explanation/statistics.md` gives
the methods, their assumptions and their measured error rates.
"""
