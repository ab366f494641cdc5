"""The gateway: lets any agent report by OpenTelemetry or plain HTTP, with no Kafka client."""

from trimtab.settings import extras

extras.require("server")
