"""Detects drift in closed windows, and finds its cause."""
