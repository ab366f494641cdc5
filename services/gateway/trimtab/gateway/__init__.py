"""The gateway: lets any agent report by OpenTelemetry or plain HTTP, with no Kafka client."""
