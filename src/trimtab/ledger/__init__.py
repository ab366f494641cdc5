"""The ledger, in PostgreSQL. Each table has one writing service; all read by the queries here."""

from trimtab.settings import extras

extras.require("server")
