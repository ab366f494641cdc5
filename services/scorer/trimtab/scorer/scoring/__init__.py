"""Decides which verifiers run on a run, and runs the slow ones."""
