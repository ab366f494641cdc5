"""The scorer: stores runs and traces, joins feedback to them, and runs verifiers."""

from trimtab.settings import extras

extras.require("server")
