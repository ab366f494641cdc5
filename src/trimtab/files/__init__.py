"""Reads and writes users' files as text, JSON or YAML, within limits. Errors name the line."""

from trimtab.files.text import DataError, quoted, read_text

__all__ = ["DataError", "quoted", "read_text"]
