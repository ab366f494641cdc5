"""The demo's data, and how it is paced. `tickets.csv` is model-written, for an invented product."""

import random
from dataclasses import dataclass
from itertools import compress, pairwise
from operator import not_
from pathlib import Path
from typing import NamedTuple

from trimtab.datasets import DataError, Labelled, read_labelled
from trimtab.schemas.hashing import reserve_draw

_SAMPLE = Path(__file__).with_name("tickets.csv")
_HOLDOUT_SHARE = 0.2
_FEWEST_TICKETS = 10
_CASES_WANTED = 2000
_ROUNDS = 4


class Ticket(NamedTuple):
    unit: str
    text: str
    queue: str


@dataclass(frozen=True)
class Split:
    origin: str
    stream: list[Ticket]
    holdout: list[Labelled]

    @property
    def queues(self) -> list[str]:
        return sorted({ticket.queue for ticket in self.stream})

    @property
    def reserve(self) -> float:
        """The share to keep for evaluation: enough to see a small gain, and at most half."""
        return min(0.5, max(0.01, round(_CASES_WANTED / len(self.stream), 2)))

    def apart(self, agent: str, reserve: float) -> tuple[list[Ticket], list[Ticket]]:
        """The tickets that the agent will reserve for evaluation, and the others."""
        drawn = [reserve_draw(agent, ticket.unit) < reserve for ticket in self.stream]
        return list(compress(self.stream, drawn)), list(compress(self.stream, map(not_, drawn)))

    def among(self, queues: int, seed: int) -> "Split":
        """This split with only so many queues, drawn at random, and the holdout shuffled."""
        chance = random.Random(seed)
        drawn = chance.sample(self.queues, min(queues, len(self.queues)))
        holdout = [row for row in self.holdout if row.label in drawn]
        if not holdout:
            raise DataError(f"The holdout has no ticket for any of {', '.join(sorted(drawn))}.")
        chance.shuffle(holdout)
        return Split(self.origin, [t for t in self.stream if t.queue in drawn], holdout)

    def rounds(self, agent: str) -> tuple[list[Ticket], list[list[Ticket]]]:
        """The reserved tickets, and the others in rounds.

        A live agent would gather its cases over weeks, so the reserved tickets come first. Rounds
        grow, because each further gain takes more examples than the one before.
        """
        reserved, rest = self.apart(agent, self.reserve)
        ends = (len(rest) * n**2 // _ROUNDS**2 for n in range(_ROUNDS + 1))
        return reserved, [rest[start:end] for start, end in pairwise(ends) if start < end]


def load(
    data: Path | None, holdout: Path | None, *, seed: int, text: str | None, label: str | None
) -> Split:
    """Read and shuffle the tickets. With no holdout file, a fifth of them is set aside."""
    rows = read_labelled(data, text=text, label=label) if data else read_labelled(_SAMPLE)
    if len(rows) < _FEWEST_TICKETS or len({row.label for row in rows}) < 2:
        raise DataError(f"{data}: the demo needs {_FEWEST_TICKETS} rows or more, and two labels.")
    random.Random(seed).shuffle(rows)
    cut = 0 if holdout else round(len(rows) * _HOLDOUT_SHARE)
    return Split(
        origin=f"tickets from {data.name}" if data else "model-written tickets",
        stream=[Ticket(f"ticket-{n}", row.text, row.label) for n, row in enumerate(rows[cut:])],
        holdout=read_labelled(holdout, text=text, label=label) if holdout else rows[:cut],
    )
