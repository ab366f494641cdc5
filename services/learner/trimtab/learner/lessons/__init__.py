"""Schedules lessons, calls learners, and publishes their drafts."""
