"""Offline evaluations: two versions on the same cases."""
