"""Applies an agent's definition."""

from msgspec import structs

from trimtab.agentfile import validate
from trimtab.kinds.verifier import in_force
from trimtab.promoter import tables
from trimtab.promoter.advance import advance
from trimtab.promoter.commands import tenants
from trimtab.promoter.domain import definitions, safe_edits
from trimtab.promoter.domain.strategy_state import RefusalError, StrategyState
from trimtab.promoter.queries import agents
from trimtab.promoter.queries.agents import LineageKey
from trimtab.promoter.records import AgentState, Lineage
from trimtab.promoter.repository.state import Ledger
from trimtab.schemas.commands import Apply
from trimtab.schemas.definition import Definition
from trimtab.schemas.fields import SHARED
from trimtab.schemas.quantities import fraction


async def apply(ledger: Ledger, command: Apply) -> None:
    definition, trigger = command.definition, ledger.trigger
    if definition.agent != command.agent:
        raise RefusalError(f'The definition is that of "{definition.agent}".')
    if problems := validate(definition):
        raise RefusalError(" ".join(problem.message for problem in problems))
    old = await agents.agent(ledger.connection, command.agent)
    state = _next_state(ledger, old, await _in_force(ledger, definition), command.case_set)
    if old:
        new_cases = state.case_set != old.case_set
        safe_edits.check_change(
            old.definition, state.definition, command.actor, new_cases=new_cases
        )

    turns = [
        await _strategy(ledger, state, old, lineage) for lineage in await _lineages(ledger, state)
    ]
    if state != old:
        await _publish(ledger, state, f"The definition is at revision {state.revision}.")
    elif not any(strategy_state.decisions for strategy_state in turns):
        reason = f"The definition is unchanged, at revision {state.revision}."
        await ledger.record([trigger.decision("unchanged", command.agent, reason)])
    await _advance_all(ledger, state, turns)


async def put_in_force(ledger: Ledger, old: AgentState) -> None:
    """Give the verifiers their strategies' active versions, and restart what they measure."""
    state = _next_state(ledger, old, await _in_force(ledger, old.definition), old.case_set)
    if state == old:
        return
    await _publish(ledger, state, f"A verifier has changed, at revision {state.revision}.")
    lineages = await agents.lineages(ledger.connection, state.definition.agent)
    turns = [await ledger.load(state, lineage) for lineage in lineages if not lineage.removed]
    for strategy_state in turns:
        definitions.review_open(strategy_state, old.definition)
    await _advance_all(ledger, state, turns)


async def _in_force(ledger: Ledger, definition: Definition) -> Definition:
    active = {}
    for name in filter(definition.verifier_of, definition.strategies):
        version = await agents.version(ledger.connection, LineageKey(definition.agent, name))
        if version and version.kind == "verifier":
            active[name] = version.content
    return in_force(definition, active)


async def _publish(ledger: Ledger, state: AgentState, reason: str) -> None:
    agent = state.definition.agent
    await ledger.put(tables.agents, state, agent=agent)
    await ledger.publish([ledger.agent_record(state)])
    await ledger.record([ledger.trigger.decision("applied", agent, reason)])


async def _advance_all(ledger: Ledger, state: AgentState, turns: list[StrategyState]) -> None:
    # The shared ones last: advancing one can change its tenants', which must be saved by then.
    for strategy_state in sorted(
        turns, key=lambda strategy_state: strategy_state.lineage.tenant == SHARED
    ):
        await advance(ledger, state, strategy_state)


def _next_state(
    ledger: Ledger, old: AgentState | None, definition: Definition, case_set: str | None
) -> AgentState:
    now = ledger.trigger.now
    if old is None:
        return AgentState(definition=definition, revision=1, case_set=case_set, updated_at=now)
    if (old.definition, old.case_set) == (definition, case_set):
        return old
    widened = fraction(definition.evaluation.reserve) > fraction(old.definition.evaluation.reserve)
    return structs.replace(
        old,
        definition=definition,
        revision=old.revision + 1,
        case_set=case_set,
        reserved_since=now if widened else old.reserved_since,
        updated_at=now,
    )


async def _lineages(ledger: Ledger, state: AgentState) -> list[Lineage]:
    """The agent's stored lineages, and an empty one for each strategy that is new."""
    definition = state.definition
    stored = await agents.lineages(ledger.connection, definition.agent)
    known = {lineage.strategy for lineage in stored}
    return stored + [
        Lineage(
            agent=definition.agent,
            strategy=name,
            tenant=SHARED,
            kind=strategy.kind,
            active=0,
            epoch=0,
            changed_at=ledger.trigger.now,
        )
        for name, strategy in definition.strategies.items()
        if name not in known
    ]


async def _strategy(
    ledger: Ledger, state: AgentState, old: AgentState | None, lineage: Lineage
) -> StrategyState:
    strategy_state = await ledger.load(state, lineage)
    if old is None or not strategy_state.versions:
        definitions.create(strategy_state)
    elif lineage.tenant != SHARED and state.definition.tenancy == "shared":
        if not lineage.removed:
            definitions.remove(strategy_state, "All tenants share the agent's versions now.")
    elif state.definition.declares(lineage.strategy):
        active = await ledger.version(LineageKey.of(lineage), lineage.active)
        definitions.update(strategy_state, old.definition, active.content)
        if lineage.tenant != SHARED:
            await tenants.drop_if_outgrown(ledger, strategy_state, active)
    elif not lineage.removed:
        definitions.remove(strategy_state)
    return strategy_state
