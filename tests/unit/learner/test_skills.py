from datetime import UTC, datetime, timedelta

import pytest
from msgspec.structs import replace

from tests.unit.skills.examples import READS, call, episode, orders, skill_of, tracking
from trimtab.kinds.guards import guard
from trimtab.kinds.skill import parse
from trimtab.learner.mining import suggestions
from trimtab.learner.mining.analysis import Analysis, analyze
from trimtab.plugins import Observation
from trimtab.schemas.definition import Definition, Skills
from trimtab.schemas.runs import Run, Step
from trimtab.schemas.skills import Tool
from trimtab.skills import evolution
from trimtab.skills.activity import Activity, Use
from trimtab.skills.extraction import extract
from trimtab.skills.interpreter import Outcome
from trimtab.skills.inventory import AgentSkill
from trimtab.skills.statistics import Memory
from trimtab.skills.usage import Uses

NOW = datetime(2026, 1, 1, tzinfo=UTC)
ORDERS, TRACKING = skill_of(orders), skill_of(tracking)
NOTHING = Analysis(Memory(), Activity())
MATURE = Uses(count=50, successes=50, calls=150, recent=(True,) * 50)


def inventory(*agent_skills, agent="shop", tools=READS, activity=NOTHING.activity):
    return suggestions.Inventory(agent, Skills(tools=tools), agent_skills, activity, NOW)


def held(skill, **facts):
    return AgentSkill(**{"skill": skill, "version": 2, "serving": True, "since": NOW, **facts})


def observed(n):
    steps = tuple(
        Step(
            id=str(i),
            name=c.tool,
            tool=c.tool,
            arguments=c.arguments,
            result=c.result,
            started_at=NOW + timedelta(seconds=i),
        )
        for i, c in enumerate(tracking(n).calls)
    )
    run = Run(id=str(n), agent="shop", status="succeeded", started_at=NOW)
    return Observation(run=run, steps=steps)


def runs_until_proposed(before, agent):
    for n in range(1, 30):
        before = analyze(before, [observed(n)], agent)
        if proposed := list(suggestions.mined(agent, before.judgements)):
            return n, before, proposed
    return None, before, []


def test_an_archived_skill_needs_fresh_runs_but_fewer_of_them():
    first, known, (proposed,) = runs_until_proposed(NOTHING, inventory())
    archived = inventory(held(replace(TRACKING, name="kept-name"), version=3, serving=False))
    again, _, (returned,) = runs_until_proposed(known, archived)
    assert 1 < again < first
    assert (returned.candidate.strategy, returned.candidate.parent) == ("skill-kept-name", 3)
    assert returned.id != proposed.id


def test_a_skill_that_was_turned_down_is_the_same_suggestion_and_one_in_use_is_none():
    (proposed,) = runs_until_proposed(NOTHING, inventory())[2]
    (same,) = runs_until_proposed(NOTHING, inventory(held(TRACKING, version=1, serving=False)))[2]
    assert same.id == proposed.id
    assert runs_until_proposed(NOTHING, inventory(held(TRACKING)))[0] is None


def test_memory_is_bounded_and_notices_a_habit_that_starts_late():
    memory = Memory()
    for batch in range(40):
        noise = (
            episode(n, call("get_customer", {}, email="a"), call(f"tool{batch}x{n}", 1))
            for n in range(100)
        )
        memory = memory.after(extract(one, READS) for one in noise)
    assert len(memory.seen.tallies) <= 1000
    known = analyze(Analysis(memory, Activity()), list(map(observed, range(2000))), inventory())
    (proposed,) = suggestions.mined(inventory(), known.judgements)
    assert parse(proposed.candidate.content).fingerprint == TRACKING.fingerprint


def test_a_duplicate_is_archived_only_after_the_better_skill_has_its_triggers():
    twin = replace(TRACKING, name="twin", fingerprint="f", trigger=("parcel",), prior=None)
    (merge,) = suggestions.evolved(inventory(held(twin), held(TRACKING)))
    merged = parse(merge.candidate.content)
    assert (merged.name, merged.trigger) == (TRACKING.name, ("track", "parcel"))
    (archive,) = suggestions.evolved(inventory(held(twin), held(merged, version=3)))
    assert (archive.candidate.strategy, archive.candidate.content) == ("skill-twin", {})


def test_skills_used_together_are_chained_once_and_the_chain_passes_the_guards():
    success, activity = Outcome(status="succeeded", calls=3), Activity()
    for n in range(10):
        both = [Use(ORDERS.name, 2, success), Use(TRACKING.name, 2, success)]
        activity = activity.after(episode(n), both, 0, NOW)
    parts = held(ORDERS), held(TRACKING)
    (chain,) = suggestions.evolved(inventory(*parts, activity=activity))
    definition = Definition(agent="shop", skills=Skills())
    assert guard(definition, chain.candidate.strategy, {}, chain.candidate.content) == []
    chained = held(evolution.chain(ORDERS, TRACKING, READS))
    assert list(suggestions.evolved(inventory(*parts, chained, activity=activity))) == []


@pytest.mark.parametrize(("days", "archived"), [(29, 0), (30, 1)])
def test_idle_time_runs_only_while_the_agent_does(days, archived):
    since = NOW - timedelta(days=100)
    activity = Activity(last_run_at=since + timedelta(days=days))
    agent = inventory(held(TRACKING, since=since), activity=activity)
    assert len(list(suggestions.evolved(agent))) == archived


def test_only_its_origin_shares_a_skill_and_never_at_high_risk():
    origin, agents = inventory(held(TRACKING, uses=MATURE)), ("shop", "b", "c")
    (offer,) = suggestions.shared(origin, inventory(agent="b"), agents)
    adopter = inventory(held(parse(offer.candidate.content), uses=MATURE), agent="b")
    risky = inventory(agent="c", tools=READS | {"track": Tool()})
    for giver, receiver in ((adopter, inventory(agent="c")), (origin, adopter), (origin, risky)):
        assert list(suggestions.shared(giver, receiver, agents)) == []
