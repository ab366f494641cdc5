"""Sums scores into event-time windows."""
