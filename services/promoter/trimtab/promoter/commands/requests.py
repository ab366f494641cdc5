"""Commands that change no version: cases, freezes, evaluations and lessons."""

from msgspec import structs
from sqlalchemy import update

from trimtab.ledger.columns import insert_many
from trimtab.promoter import tables
from trimtab.promoter.commands.lookup import applied_agent, open_strategy
from trimtab.promoter.domain.strategy_state import RefusalError
from trimtab.promoter.evaluations import cases, paired, supplied
from trimtab.promoter.queries.agents import LineageKey
from trimtab.promoter.repository.state import Ledger
from trimtab.schemas import commands
from trimtab.schemas.decisions import DecisionKind


async def add_cases(ledger: Ledger, command: commands.AddCases) -> None:
    shared = {"agent": command.agent, "case_set": command.case_set}
    if rows := [{**shared, "id": case.id, "record": case} for case in command.cases]:
        await ledger.execute(insert_many(tables.cases, rows).on_conflict_do_nothing())


async def freeze(ledger: Ledger, command: commands.Freeze | commands.Unfreeze) -> None:
    frozen = isinstance(command, commands.Freeze)
    reason = command.reason or f"Automatic promotion and ramps {'stop' if frozen else 'resume'}."
    if command.agent is None:
        await ledger.execute(update(tables.ledger).values(frozen=frozen))
    elif ledger.all_frozen and not frozen:
        raise RefusalError("All agents are frozen. Unfreeze them all, with no agent named.")
    else:
        state = structs.replace(await applied_agent(ledger, command.agent), frozen=frozen)
        await ledger.put(tables.agents, state, agent=command.agent)
    kind: DecisionKind = "frozen" if frozen else "unfrozen"
    await ledger.record([ledger.trigger.decision(kind, command.agent, reason)])


async def evaluate(ledger: Ledger, command: commands.Evaluate) -> None:
    """Start the evaluation. Its decision comes when its runs are scored."""
    key = LineageKey.of(command)
    state, strategy_state = await open_strategy(ledger, key)
    if strategy_state.lineage.kind == "verifier":
        raise RefusalError("A verifier is measured against people's feedback, when it is proposed.")
    if reason := paired.obstacle(state.definition, command.supplied):
        raise RefusalError(reason)
    for number in (command.control, command.candidate):
        if (
            number not in strategy_state.versions
            or (await ledger.version(key, number)).content is None
        ):
            raise RefusalError(f'"{key.strategy}" has no version {number} to run.')
    if command.case_set:
        chosen = await cases.from_set(ledger.connection, key.agent, command.case_set)
    else:
        chosen = await cases.choose(ledger.connection, state, key.tenant)
    if not chosen:
        raise RefusalError("The agent has no cases yet. Give a file of them.")
    pair = await ledger.version(key, command.control), await ledger.version(key, command.candidate)
    if command.supplied:
        await supplied.start(ledger, state.definition, command, pair, chosen)
    else:
        await paired.start(ledger, state.definition, command.id, pair, chosen, command.actor)


async def learn(ledger: Ledger, command: commands.Learn) -> None:
    definition = (await applied_agent(ledger, command.agent)).definition
    names = [name for name in definition.strategies if command.strategy in (None, name)]
    if not any(map(definition.learner, names)):
        which = f'strategy "{command.strategy}"' if command.strategy else "strategy"
        raise RefusalError(f"{command.agent} has no {which} with a learner and `improve`.")
    reason = "The learner is asked to run now."
    decision = ledger.trigger.decision(
        "learn_requested", command.agent, reason, strategy=command.strategy
    )
    await ledger.record([decision])
