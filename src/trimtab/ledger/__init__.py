"""PostgreSQL for every service: connections, migrations, locks, the inbox and the outbox."""

from trimtab.settings import extras

extras.require("server")
