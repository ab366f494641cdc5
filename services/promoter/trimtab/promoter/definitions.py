"""Applies an agent's definition."""

from msgspec import structs

from trimtab.agentfile import validate
from trimtab.promoter import tenants
from trimtab.promoter.advancing import advance
from trimtab.promoter.core import applying, loosening
from trimtab.promoter.core.turn import RefusalError, Turn
from trimtab.promoter.ledger import Ledger
from trimtab.schemas.commands import Apply
from trimtab.schemas.definition import Definition
from trimtab.schemas.fields import SHARED
from trimtab.schemas.quantities import fraction
from trimtab.store import agents
from trimtab.store.agents import LineageKey
from trimtab.store.records import AgentState, Lineage
from trimtab.store.tables import promoter as tables
from trimtab.strategies.verifier import in_force


async def apply(ledger: Ledger, command: Apply) -> None:
    definition, occasion = command.definition, ledger.occasion
    if definition.agent != command.agent:
        raise RefusalError(f'The definition is that of "{definition.agent}".')
    if problems := validate(definition):
        raise RefusalError(" ".join(problem.message for problem in problems))
    old = await agents.agent(ledger.connection, command.agent)
    state = _next_state(ledger, old, await _in_force(ledger, definition), command.case_set)
    if old:
        new_cases = state.case_set != old.case_set
        loosening.check_change(old.definition, state.definition, command.actor, new_cases=new_cases)

    turns = [
        await _strategy(ledger, state, old, lineage) for lineage in await _lineages(ledger, state)
    ]
    if state != old:
        await _publish(ledger, state, f"The definition is at revision {state.revision}.")
    elif not any(turn.decisions for turn in turns):
        reason = f"The definition is unchanged, at revision {state.revision}."
        await ledger.record([occasion.decision("unchanged", command.agent, reason)])
    await _advance_all(ledger, state, turns)


async def put_in_force(ledger: Ledger, old: AgentState) -> None:
    """Give the verifiers their strategies' active versions, and restart what they measure."""
    state = _next_state(ledger, old, await _in_force(ledger, old.definition), old.case_set)
    if state == old:
        return
    await _publish(ledger, state, f"A verifier has changed, at revision {state.revision}.")
    lineages = await agents.lineages(ledger.connection, state.definition.agent)
    turns = [await ledger.load(state, lineage) for lineage in lineages if not lineage.removed]
    for turn in turns:
        applying.review_open(turn, old.definition)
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
    await ledger.record([ledger.occasion.decision("applied", agent, reason)])


async def _advance_all(ledger: Ledger, state: AgentState, turns: list[Turn]) -> None:
    # The shared ones last: advancing one can change its tenants', which must be saved by then.
    for turn in sorted(turns, key=lambda turn: turn.lineage.tenant == SHARED):
        await advance(ledger, state, turn)


def _next_state(
    ledger: Ledger, old: AgentState | None, definition: Definition, case_set: str | None
) -> AgentState:
    now = ledger.occasion.now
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
            changed_at=ledger.occasion.now,
        )
        for name, strategy in definition.strategies.items()
        if name not in known
    ]


async def _strategy(
    ledger: Ledger, state: AgentState, old: AgentState | None, lineage: Lineage
) -> Turn:
    turn = await ledger.load(state, lineage)
    if old is None or not turn.versions:
        applying.create(turn)
    elif lineage.tenant != SHARED and state.definition.tenancy == "shared":
        if not lineage.removed:
            applying.remove(turn, "All tenants share the agent's versions now.")
    elif state.definition.declares(lineage.strategy):
        active = await ledger.version(LineageKey.of(lineage), lineage.active)
        applying.update(turn, old.definition, active.content)
        if lineage.tenant != SHARED:
            await tenants.drop_if_outgrown(ledger, turn, active)
    elif not lineage.removed:
        applying.remove(turn)
    return turn
