"""Turns a sample of runs into failure groups with counts and trends. No I/O."""

from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import datetime

from trimtab.evidence.incidence import trend
from trimtab.learner.failures.faults import merit
from trimtab.learner.failures.grouper import Grouper, group_id
from trimtab.plugins import Observation
from trimtab.promoter.queries.agents import LineageKey
from trimtab.schemas.failures import FailureGroup, Incidence

MOST_GROUPS = 200
_EXAMPLES = 5
_VERSIONS = 20


def count(
    key: LineageKey,
    grouper: Grouper,
    newest_first: Sequence[Observation],
    stored: Sequence[FailureGroup],
    now: datetime,
) -> list[FailureGroup]:
    """The sample's failure groups, the largest first.

    A stored group with no runs stays while some version is known to have had it.
    """
    scored = [seen for seen in newest_first if merit(seen, grouper.definition) is not None]
    found, before = grouper.group(scored), {group.fault: group for group in stored}
    half = len(scored) // 2
    newer = {seen.run.id for seen in scored[:half]}
    served = _by_version(key, scored)
    groups = []
    for fault in list(dict.fromkeys([*found, *before]))[:MOST_GROUPS]:
        failed, last = found.get(fault, []), before.get(fault)
        lately = sum(seen.run.id in newer for seen in failed)
        earlier = Incidence(len(failed) - lately, len(scored) - half)
        failures = _by_version(key, failed)
        versions = {number: Incidence(failures[number], runs) for number, runs in served.items()}
        groups.append(
            FailureGroup(
                id=group_id(key, fault),
                **key._asdict(),
                **fault._asdict(),
                description=grouper.describe(fault, failed)
                if failed
                else before[fault].description,
                count=len(failed),
                runs=len(scored),
                trend=trend(earlier, Incidence(lately, half)),
                examples=tuple(seen.run.id for seen in failed[:_EXAMPLES]),
                versions=_merged(last.versions if last else {}, versions),
                counted_at=now,
            )
        )
    return [g for g in groups if g.count or any(seen.count for seen in g.versions.values())]


def _by_version(key: LineageKey, observed: Sequence[Observation]) -> Counter[int]:
    served = (seen.run.strategies.get(key.strategy) for seen in observed)
    return Counter(s.version for s in served if s and s.tenant == key.tenant)


def _merged(old: Mapping[int, Incidence], new: Mapping[int, Incidence]) -> dict[int, Incidence]:
    """Each version's incidence, from the sample that had the most of its runs."""
    kept = dict(old)
    for number, incidence in new.items():
        if number not in old or incidence.runs >= old[number].runs:
            kept[number] = incidence
    return dict(sorted(kept.items())[-_VERSIONS:])
