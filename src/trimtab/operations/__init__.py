"""What people do with a running trimtab: send commands, and read reports from the ledger."""

from trimtab.settings import extras

extras.require("server")
