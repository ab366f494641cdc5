"""The run store: runs, steps, feedback and scores, behind functions that hide their tables."""
