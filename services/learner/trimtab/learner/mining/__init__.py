"""Learns skills from live runs, and suggests how an agent's skills should change."""
