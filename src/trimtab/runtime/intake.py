"""Applies records to a handler so that each is either applied or sent to dead letters."""

import asyncio
import logging
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Iterable, Sequence
from functools import partial

from aiokafka.errors import KafkaError

from trimtab.bus.backoff import delays
from trimtab.bus.clocks import not_after
from trimtab.bus.codec import EventError, decode
from trimtab.bus.dead_letters import Record, dead_letter
from trimtab.bus.publisher import Publisher
from trimtab.runtime import logs, metrics
from trimtab.runtime.floods import Allowance
from trimtab.runtime.gaps import Gaps
from trimtab.runtime.host import Host
from trimtab.schemas.catalog import Event, Topic

log = logging.getLogger(__name__)

Handle = Callable[[Sequence[Event]], Awaitable[None]]
"""Applies events, all or none. Applying one again must change nothing."""


class Intake:
    """When `apply` returns, the records' offsets may be committed. It raises nothing.

    A transient fault is retried in place for as long as it lasts. Any other failure is narrowed
    down to the events that cause it, and those alone go to dead letters. A flood of them is more
    likely a bad deploy than bad events, so then the call never returns, and they stay unread.
    """

    def __init__(
        self,
        host: Host,
        publisher: Publisher,
        is_transient: Callable[[Exception], bool] = lambda _: False,
        group: str | None = None,
    ) -> None:
        self._service = host.name
        self._publisher = publisher
        self._is_transient = is_transient
        self._gaps = Gaps(host.settings, group or host.name)
        allowance = partial(Allowance, host.settings.dead_letter_burst)
        self._allowances = defaultdict[str, Allowance](allowance)

    async def read(self, records: Iterable[tuple[Topic, Record]]) -> list[tuple[Record, Event]]:
        """The events that can be decoded."""
        batch, events = list(records), []
        await self._gaps.report(record for _, record in batch)
        for name, count in Counter(record.topic for _, record in batch).items():
            self._allowances[name].earn(count)
        for topic, record in batch:
            try:
                event = decode(topic, record.headers or (), record.value)
                events.append((record, not_after(event, record.timestamp)))
            except EventError as error:
                await self.refuse(record, str(error))
        return events

    async def apply(self, records: Iterable[tuple[Topic, Record]], handle: Handle) -> None:
        if events := await self.read(records):
            await self._apply(events, handle)

    async def refuse(self, record: Record, reason: str) -> None:
        letter = dead_letter(record, self._service, reason)
        if not self._allowances[record.topic].spend():
            log.critical("Too many dead letters. Stopped at %s until a restart.", letter.origin)
            metrics.STOPPED.labels(record.topic).set(1)
            # Ending the process would restart it, with a new allowance. Leaving the group would
            # hand the flood to another replica.
            await asyncio.Event().wait()
        log.warning("Sending %s to dead letters", letter.origin)
        await self._persist(lambda: self._publisher.publish(letter))
        metrics.DEAD_LETTERS.labels(record.topic).inc()

    async def _apply(self, events: list[tuple[Record, Event]], handle: Handle) -> None:
        try:
            await self._persist(lambda: handle([event for _, event in events]))
        except Exception as error:
            if len(events) == 1:
                log.exception("An event could not be applied", extra=logs.about(events[0][1]))
                await self.refuse(events[0][0], f"{type(error).__name__}: {error}")
                return
            middle = len(events) // 2
            await self._apply(events[:middle], handle)
            await self._apply(events[middle:], handle)

    async def _persist(self, work: Callable[[], Awaitable[None]]) -> None:
        for delay in delays():
            try:
                await work()
                return
            except Exception as error:
                if not (isinstance(error, KafkaError) or self._is_transient(error)):
                    raise
                log.warning("Trying again in %.1f s: %s", delay, error)
                await asyncio.sleep(delay)
