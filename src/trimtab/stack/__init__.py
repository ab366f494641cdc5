"""The local stack: a real Kafka, a real PostgreSQL and the services, run in the background."""

from trimtab.settings import extras

extras.require("server")
