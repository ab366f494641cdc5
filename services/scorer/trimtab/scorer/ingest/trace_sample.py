"""Keeps the steps of only a sample of an agent's runs, and every run and score. No I/O.

A run's place in the sample is a hash of its id, so its record and each of its traces get the same
answer on any scorer, in any order.
"""

from collections.abc import Iterable, Iterator, Mapping

from msgspec import structs

from trimtab.schemas.catalog import Event
from trimtab.schemas.definition import Definition
from trimtab.schemas.hashing import draw
from trimtab.schemas.quantities import fraction
from trimtab.schemas.runs import Run, Trace


def sampled(events: Iterable[Event], definitions: Mapping[str, Definition]) -> Iterator[Event]:
    """The events, without the traces that are not kept, and with their runs marked as such."""
    for event in events:
        if isinstance(event, Trace) and _outside(event.agent, event.run_id, definitions):
            if event.keep or any(step.error for step in event.steps):
                yield event
        elif isinstance(event, Run) and _outside(event.agent, event.id, definitions):
            yield event if event.dry_run else structs.replace(event, sampled_out=True)
        else:
            yield event


def _outside(agent: str, run_id: str, definitions: Mapping[str, Definition]) -> bool:
    share = fraction(definitions[agent].trace_sample) if agent in definitions else 1.0
    return share < 1 and draw(f"traces/{agent}", run_id) >= share
