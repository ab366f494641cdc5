"""The console: the approvers' pages, the HTTP API, and notifications."""

from trimtab.settings import extras

extras.require("server")
