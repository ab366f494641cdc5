"""Realistic traffic through the scorer and the promoter, on a simulated clock."""
