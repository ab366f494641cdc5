"""The promoter's state machine. Time, ids and evidence come in as arguments; it does no I/O."""
