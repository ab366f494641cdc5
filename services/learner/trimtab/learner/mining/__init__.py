"""Learns skills from live runs, and suggests how an agent's skills should change.

`rounds` does the I/O. `studying` and `suggesting` are pure.
"""
