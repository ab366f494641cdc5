"""What a batch of runs adds to all that is known of an agent's patterns and skills. No I/O."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

from trimtab.learner.mining.suggestions import Inventory
from trimtab.plugins import Observation
from trimtab.skills import miner
from trimtab.skills.activity import Activity, uses_in
from trimtab.skills.episodes import from_run
from trimtab.skills.extraction import extract
from trimtab.skills.statistics import Memory

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Analysis:
    """An agent's counts after a batch, and judgements on the patterns that it could have shown."""

    memory: Memory
    activity: Activity
    judgements: Sequence[miner.Judgement] = ()


def analyze(before: Analysis, runs: Sequence[Observation], inventory: Inventory) -> Analysis:
    agent, section, entries, now = (
        inventory.agent,
        inventory.section,
        inventory.agent_skills,
        inventory.now,
    )
    memory, activity, parts = before.memory, before.activity, []
    archived = {h.skill.fingerprint: h.version for h in entries if h.archived}
    if archived.items() - memory.archived.items():
        # Otherwise the runs from which a skill was mined would bring it straight back.
        memory = Memory(archived=archived)
    # Those outside the trace sample have steps only if they went wrong, which would bias the rates.
    for seen in (each for each in runs if not each.run.sampled_out):
        try:
            episode = from_run(seen.run, seen.steps)
            part = extract(episode, section.tools)
        except Exception:
            log.exception("No skill is learned from the run %r of %s", seen.run.id, agent)
            continue
        parts.append(part)
        used = list(uses_in(seen.run, seen.steps))
        # An agent's clock that is far ahead must not make every skill look unused.
        activity = activity.after(episode, used, len(part.tallies), min(seen.run.started_at, now))

    memory = memory.after(parts)
    recurring = miner.recurring(memory.seen, section.thresholds)
    judgements = miner.judge(
        recurring,
        section.tools,
        section.thresholds,
        agent=agent,
        archived=archived,
        names={h.skill.fingerprint: h.skill.name for h in entries},
    )
    opened = {opening for part in parts for opening in part.openings}
    touched = {key for key, t in recurring.tallies.items() if t.pattern.opening in opened}
    return Analysis(memory, activity, [j for j in judgements if j.fingerprint in touched])
