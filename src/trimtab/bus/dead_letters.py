"""Wraps a record that a service could not use."""

from collections.abc import Sequence
from datetime import UTC, datetime
from itertools import islice
from typing import Protocol

from trimtab.content.scrub import scrub_text
from trimtab.schemas.dead_letters import DeadLetter

_VALUE_BYTES = 640_000  # As base64, with the headers, this still fits an event.
_FIELD_BYTES = 1000
_HEADERS = 32


class Record(Protocol):
    """A Kafka record, as aiokafka and Faust both give it."""

    @property
    def topic(self) -> str: ...
    @property
    def partition(self) -> int: ...
    @property
    def offset(self) -> int: ...
    @property
    def timestamp(self) -> float:
        """In milliseconds from aiokafka, and in seconds from Faust."""

    @property
    def key(self) -> bytes | None: ...
    @property
    def value(self) -> bytes | None: ...
    @property
    def headers(self) -> Sequence[tuple[str, bytes]]: ...


def dead_letter(record: Record, service: str, reason: str) -> DeadLetter:
    value = record.value or b""
    return DeadLetter(
        service=service,
        reason=scrub_text(reason[:_FIELD_BYTES]),
        at=datetime.now(UTC),
        topic=record.topic,
        partition=record.partition,
        offset=record.offset,
        key=record.key and record.key[:_FIELD_BYTES],
        headers=tuple(
            (name[:200], (text or b"")[:400].decode(errors="replace"))
            for name, text in islice(record.headers or (), _HEADERS)
        ),
        value=value[:_VALUE_BYTES],
        truncated=len(value) > _VALUE_BYTES,
    )
