"""The handlers of commands, and of the learner's events."""
