"""Pure functions on users' text and JSON: templates, patterns, alignment and problems."""
