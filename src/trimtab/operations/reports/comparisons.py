"""Whether a run improved or regressed. It is derived on reading, so it is never out of date."""

from collections.abc import Sequence

from sqlalchemy.ext.asyncio import AsyncConnection

from trimtab.operations.reports.views import Comparison
from trimtab.plugins import Observation
from trimtab.promoter.queries import agents, proposals
from trimtab.runstore import runs
from trimtab.schemas.definition import Definition
from trimtab.schemas.proposals import Proposal
from trimtab.schemas.runs import Run
from trimtab.schemas.tasks import trial_run_id


async def comparisons(
    connection: AsyncConnection, observed: Sequence[Observation]
) -> list[Comparison | None]:
    """An evaluation's candidate run against its pair; a live run by the verdict on its version."""
    names = {seen.run.agent for seen in observed}
    states = {name: await agents.agent(connection, name) for name in names}
    served = {
        (seen.run.agent, name, given.tenant, given.version)
        for seen in observed
        for name, given in seen.run.strategies.items()
    }
    verdicts = {
        (p.agent, p.strategy, p.tenant, p.version): _verdict(p)
        for p in await proposals.behind(connection, served)
    }
    wanted = {key for seen in observed if (key := _control_of(seen.run))}
    found = await runs.observe(connection, await runs.fetch(connection, wanted))
    controls = {runs.RunKey.of(seen.run): seen for seen in found}

    def compare(seen: Observation) -> Comparison | None:
        run, state = seen.run, states[seen.run.agent]
        if run.trial:
            key = _control_of(run)
            return (
                _paired(state.definition, controls[key], seen)
                if state and key in controls
                else None
            )
        each = {
            verdicts.get((run.agent, n, s.tenant, s.version)) for n, s in run.strategies.items()
        }
        return "regressed" if "regressed" in each else "improved" if "improved" in each else None

    return [compare(seen) for seen in observed]


def _control_of(run: Run) -> runs.RunKey | None:
    if run.trial is None or run.trial.arm == "control":
        return None
    return runs.RunKey(trial_run_id(run.trial.evaluation, "control", run.trial.case), run.agent)


def _verdict(proposal: Proposal) -> Comparison | None:
    verdicts = {evidence.verdict for evidence in proposal.evidence.values()}
    return "regressed" if "reject" in verdicts else "improved" if "promote" in verdicts else None


def _paired(
    definition: Definition, control: Observation, candidate: Observation
) -> Comparison | None:
    if definition.objective is None:
        return None
    name = definition.objective.optimize_for
    before, after = (
        seen.scores[name].value if name in seen.scores else None for seen in (control, candidate)
    )
    if before is None or after is None or before == after:
        return None
    higher_is_better = definition.verifiers[name].better == "higher"
    return "improved" if (after > before) == higher_is_better else "regressed"
