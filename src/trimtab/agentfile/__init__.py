"""Reads and validates agent files."""

from trimtab.agentfile.loader import DefinitionError, from_mapping, load, read_content
from trimtab.agentfile.validation import validate

__all__ = ["DefinitionError", "from_mapping", "load", "read_content", "validate"]
