"""Stores the events that the scorer consumes."""
