"""Pure functions on users' text and JSON: templates, patterns, JSON Schemas and alignment."""
