"""Kafka: how events are encoded, published and consumed, and how topics are managed."""
