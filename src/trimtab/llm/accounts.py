"""Where an agent's spending is counted, and where paid replies are kept."""

from collections import Counter, OrderedDict
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, date, datetime
from typing import Protocol

from sqlalchemy.ext.asyncio import AsyncEngine

from trimtab.ledger.locks import lock
from trimtab.llm import spending
from trimtab.llm.tables import ModelTables

_KEPT_IN_MEMORY = 1000


@dataclass(frozen=True)
class Reservation:
    """The most that a call could cost, set aside while it is under way."""

    agent: str
    day: date
    tokens: int

    @property
    def key(self) -> tuple[str, date]:
        return self.agent, self.day


class Account(Protocol):
    async def reserve(self, reservation: Reservation, limit: int) -> bool:
        """Count the reservation as spent, unless that would pass the day's limit."""
        ...

    async def settle(self, reservation: Reservation, tokens: int) -> None:
        """Replace the reservation by what the call did cost."""
        ...

    async def recall(self, key: str) -> str | None: ...

    async def keep(self, key: str, value: str) -> str:
        """Store the value unless the key has one. Returns the key's value."""
        ...


@dataclass(frozen=True)
class LedgerAccount:
    """An account shared by replicas. It writes one service's tables, and reads everyone's.

    A reservation that a crash leaves unsettled stays counted: the call was probably charged for.
    """

    engine: AsyncEngine
    tables: ModelTables

    async def reserve(self, reservation: Reservation, limit: int) -> bool:
        async with self.engine.begin() as connection:
            await lock(connection, f"spending/{reservation.agent}")
            spent = await spending.totals(connection, [reservation.agent], reservation.day)
            if spent[reservation.agent] + reservation.tokens > limit:
                return False
            await spending.add(connection, self.tables, {reservation.key: reservation.tokens})
        return True

    async def settle(self, reservation: Reservation, tokens: int) -> None:
        async with self.engine.begin() as connection:
            change = {reservation.key: tokens - reservation.tokens}
            await spending.add(connection, self.tables, change)

    async def recall(self, key: str) -> str | None:
        async with self.engine.connect() as connection:
            return await spending.recall(connection, self.tables, key)

    async def keep(self, key: str, value: str) -> str:
        async with self.engine.begin() as connection:
            return await spending.keep(connection, self.tables, key, value, datetime.now(UTC))


class MemoryAccount:
    """An account for a process with no ledger. `reported` gives an agent's total for a day."""

    def __init__(self, reported: Callable[[str, date], int] = lambda agent, day: 0) -> None:
        self._reported = reported
        self._spent = Counter[tuple[str, date]]()
        self._reserved = Counter[tuple[str, date]]()
        self._kept = OrderedDict[str, str]()

    async def reserve(self, reservation: Reservation, limit: int) -> bool:
        key = reservation.key
        # The report trails this process's own calls, and includes them once it catches up.
        self._spent[key] = max(self._spent[key], self._reported(*key))
        if self._spent[key] + self._reserved[key] + reservation.tokens > limit:
            return False
        self._reserved[key] += reservation.tokens
        return True

    async def settle(self, reservation: Reservation, tokens: int) -> None:
        self._reserved[reservation.key] -= reservation.tokens
        self._spent[reservation.key] += tokens

    async def recall(self, key: str) -> str | None:
        return self._kept.get(key)

    async def keep(self, key: str, value: str) -> str:
        value = self._kept.setdefault(key, value)
        if len(self._kept) > _KEPT_IN_MEMORY:
            self._kept.popitem(last=False)
        return value
