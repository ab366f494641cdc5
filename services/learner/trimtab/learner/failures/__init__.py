"""Groups failed runs by what went wrong, and keeps the groups' counts current."""
