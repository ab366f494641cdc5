"""`trimtab demo`: a routing table learns, then a harmful version is forced in and rolled back."""

import itertools
from pathlib import Path
from typing import Any

import msgspec

from trimtab import agentfile
from trimtab.demo.driver import Driver, open_driver
from trimtab.demo.report import Display, Report
from trimtab.demo.tickets import Split
from trimtab.errors import OperationError
from trimtab.schemas import commands
from trimtab.schemas.definition import Definition
from trimtab.schemas.proposals import Candidate
from trimtab.settings import Settings

_AGENT_FILE = Path(__file__).with_name("agent.yaml")
_DRILL_BATCH = 100
_DRILL_RUNS = 1000


async def run(settings: Settings, split: Split, display: Display, *, drill: bool = True) -> Report:
    base = agentfile.load(_AGENT_FILE).agent
    async with open_driver(settings, base, "queues", display) as driver:
        name, driver.planned = driver.key.agent, len(split.stream)
        reserved, rounds = split.rounds(name)

        display.say(f"Routing {len(split.stream):,} {split.origin} to {len(split.queues)} queues")
        # Each watch has to end within the round after its promotion, to make way for the next.
        watch_runs = max(1, min(map(len, rounds[1:]), default=1) // 2)
        await driver.apply(_definition(name, split, watch_runs))
        baseline, _ = await driver.accuracies(split.holdout)
        display.say(
            f"Knowing only the queues' names, it routes {baseline:.1%} of the holdout right"
        )

        display.say(f"The first {len(reserved):,} tickets are reserved: no learner will see them")
        await driver.stream(reserved)
        for number, tickets in enumerate(rounds, start=1):
            display.say(
                f"Round {number}: {len(tickets):,} tickets, then a lesson from the mistakes"
            )
            await driver.teach(tickets)

        if drill:
            await _drill(driver, split, display)

        display.say("Measuring the active version on the holdout")
        _, final = await driver.accuracies(split.holdout)
        return driver.report(baseline, final)


async def _drill(driver: Driver, split: Split, display: Display) -> None:
    display.say("A drill: a version with its queues mixed up is forced in, by override")
    by_hand = _definition(driver.key.agent, split, _DRILL_RUNS, approval="manual")
    await driver.apply(by_hand)
    good = await driver.active()
    routes = good.content["routes"]
    names = list(routes)
    mixed = {
        name: {**routes[other], "description": other.replace("_", " ")}
        for name, other in zip(names, names[1:] + names[:1], strict=True)
    }
    candidate = Candidate(
        strategy="queues",
        content={"routes": mixed},
        summary="Give each queue the next one's examples",
    )
    proposed, *_ = await driver.command(commands.Propose, candidate=candidate, override="A drill.")
    proposal = await driver.verdict(proposed.proposal or "")
    if proposal is None or proposal.phase.status == "rejected":
        raise OperationError("The harmful version could not be proposed.")
    await driver.command(commands.Approve, proposal=proposal.id, override="A drill.")

    again = (t._replace(unit=f"again-{n}") for n, t in enumerate(itertools.cycle(split.stream)))
    for _ in range(_DRILL_RUNS // _DRILL_BATCH):
        await driver.stream(list(itertools.islice(again, _DRILL_BATCH)))
        await driver.wait_for_watch()
        if (await driver.active()).number == good.number:
            return
    display.say("The watch found no proof of harm on this data, so the demo rolls back by hand")
    await driver.command(commands.Rollback, strategy="queues", reason="The drill is over.")


def _definition(name: str, split: Split, watch_runs: int, **improve: str) -> Definition:
    fields: dict[str, Any] = msgspec.to_builtins(agentfile.load(_AGENT_FILE))
    fields["agent"] = name
    fields["strategies"]["queues"]["content"] = {"routes": {queue: {} for queue in split.queues}}
    fields["evaluation"]["reserve"] = split.reserve
    fields["improve"]["watch"]["max_runs"] = watch_runs
    fields["improve"] |= improve
    return agentfile.from_mapping(fields)
