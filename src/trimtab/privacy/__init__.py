"""Keeps personal data and secrets out of events and versions. No I/O."""
