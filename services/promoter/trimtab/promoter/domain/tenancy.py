"""How a tenant's lineage starts from the shared one, and stays with it."""

from collections.abc import Collection

from trimtab.promoter.domain import outcomes
from trimtab.promoter.domain.strategy_state import RefusalError, StrategyState
from trimtab.schemas.definition import Definition
from trimtab.schemas.versions import Version


def check_allowed(definition: Definition, strategy: str) -> None:
    if definition.tenancy == "shared":
        raise RefusalError(
            f"All tenants of {definition.agent} share its versions. To give one its own, set "
            "`tenancy: overrides` or `tenancy: per_tenant` in the agent file."
        )
    if not definition.by_tenant(strategy):
        raise RefusalError(f'"{strategy}" is the same for all tenants, as its kind always is.')


def catch_up(state: StrategyState, shared: Version, withdrawn: Collection[str]) -> None:
    """Stop serving a copy of an earlier shared version. `withdrawn` are the shared lineage's gists.

    An experiment may finish against its copy, unless that was rolled back or is ruled out.
    """
    lineage = state.lineage
    assert lineage.base is not None
    copy = state.versions[lineage.base]
    if copy.hash == shared.hash:
        return
    if lineage.experiment and copy.gist not in withdrawn and not state.faults(copy.number):
        return
    reason = f"The shared version is {shared.number} now."
    if lineage.active == lineage.base:
        follow(state, shared, reason)
    else:
        outcomes.keep(state, f"Its watch ended early, since its parent may not serve. {reason}")


def follow(state: StrategyState, shared: Version, reason: str) -> None:
    """Make a copy of the shared version the parent of what this tenant proposes from now on."""
    outcomes.keep(state, reason)
    outcomes.supersede(state, state.open_proposals(), reason)
    previous = state.lineage.active if state.versions else None
    if previous:
        state.mark(previous, "retired")
    copy = state.add_version(
        parent=None,
        hash=shared.hash,
        content=shared.content,
        author=shared.author,
        summary=f"Shared version {shared.number}",
        reason=reason,
        status="active",
    )
    state.serve(active=copy.number, base=copy.number, carried={}, carried_by_parent={})
    state.decide("created", reason, version=copy.number, previous=previous)
