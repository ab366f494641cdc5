"""Strategies by kind: how each is parsed, rendered, compared and guarded. No I/O."""
