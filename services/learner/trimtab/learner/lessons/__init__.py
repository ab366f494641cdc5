"""Schedules lessons (calls to a strategy's learner), runs them, and publishes their drafts."""
