"""Knows how far the scorer has read, and scores runs whose waiting time has ended."""
