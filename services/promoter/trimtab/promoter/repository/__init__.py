"""Loads and saves the promoter's state, and keeps the compacted topics equal to it."""
