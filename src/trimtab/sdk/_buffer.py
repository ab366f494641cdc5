"""The events that wait for Kafka: the newest in memory, and in an outage the older on disk."""

import threading
from collections import deque

from trimtab.bus.codec import Message
from trimtab.sdk._spill import Spill

_BATCH_BYTES = 4 * 2**20
_CHECK_SECONDS = 0.25
_CHECKS_BEFORE_SPILL = 4


class Buffer:
    """A queue bounded in bytes, for many writers and one reader. No writer waits for the disk.

    A message stays until it is acknowledged, so a failed send loses nothing.
    """

    def __init__(self, capacity: int, spill: Spill) -> None:
        self._capacity = capacity
        self._spill = spill
        self._messages: deque[Message] = deque()
        self._bytes = 0
        self._accepted = self._released = 0
        self._sending: list[Message] = []
        self._memory = threading.Lock()
        self._changed = threading.Condition(self._memory)
        self._front = threading.Lock()  # Guards the spill, and taking from the queue's front.

    def put(self, message: Message) -> int:
        """Add a message. Returns how many are now in memory, or 0 if there was no room."""
        with self._memory:
            if self._bytes + len(message.value) > self._capacity:
                return 0
            self._messages.append(message)
            self._bytes += len(message.value)
            self._accepted += 1
            return len(self._messages)

    def peek(self) -> tuple[list[Message], int]:
        """The oldest batch, which stays until `release`, and how many of it damage has lost."""
        with self._front:
            if self._spill:
                return self._spill.oldest()
            self._sending = self._oldest(_BATCH_BYTES)
            return self._sending, 0

    def release(self) -> None:
        """Forget the batch that was peeked at, even if it has moved to disk since."""
        with self._front:
            count = self._spill.release() if self._spill else self._forget(self._sending)
            self._sending = []
        with self._memory:
            self._released += count
            self._changed.notify_all()

    def spill(self) -> None:
        """Move to disk what is in memory now, as far as there is room."""
        left = len(self._messages)
        while left > 0:
            with self._front:
                room = self._spill.room()
                # Half, because a message takes more than its value's bytes.
                batch = self._sending or self._oldest(min(_BATCH_BYTES, room // 2))
                if not (batch and self._spill.append(batch, room)):
                    return
                left -= self._forget(batch)
                self._sending = []

    def wait_until_released(self, timeout: float) -> bool:
        """Block until the messages that are waiting now, on disk too, have been acknowledged."""
        with self._memory:
            target = self._accepted
            return self._changed.wait_for(lambda: self._released >= target, timeout)

    def keep_spilling(self, stop: threading.Event) -> None:
        """Spill whenever a message has waited too long, or memory is half full. It blocks."""
        accepted = deque([0] * _CHECKS_BEFORE_SPILL, maxlen=_CHECKS_BEFORE_SPILL)
        while not stop.wait(_CHECK_SECONDS):
            if self._released < accepted[0] or self._bytes > self._capacity // 2:
                self.spill()
            accepted.append(self._accepted)

    @property
    def in_memory(self) -> int:
        return len(self._messages)

    @property
    def is_short(self) -> bool:
        """Whether less than a whole batch is waiting."""
        return self._bytes < _BATCH_BYTES and not self._spill

    def __len__(self) -> int:
        return self._accepted - self._released

    def _oldest(self, size: int) -> list[Message]:
        """The oldest messages that fit `size` bytes, and at least one if there is any."""
        with self._memory:
            if self._bytes <= size:
                return list(self._messages)
            batch: list[Message] = []
            for message in self._messages:
                size -= len(message.value)
                if batch and size < 0:
                    break
                batch.append(message)
            return batch

    def _forget(self, oldest: list[Message]) -> int:
        with self._memory:
            self._bytes -= sum([len(self._messages.popleft().value) for _ in oldest])
        return len(oldest)
