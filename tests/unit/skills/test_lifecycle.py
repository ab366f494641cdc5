from datetime import UTC, datetime, timedelta

import msgspec
import pytest
from msgspec.structs import replace

from tests.unit.skills.examples import READS, accepted, orders, skill_of, tracking
from trimtab.kinds import KINDS
from trimtab.schemas.definition import Strategy
from trimtab.schemas.skills import Thresholds, Tool, Undo
from trimtab.skills import evolution
from trimtab.skills.escalation import escalations
from trimtab.skills.interpreter import Outcome
from trimtab.skills.inventory import AgentSkill
from trimtab.skills.risk import check_scope
from trimtab.skills.share_rules import share
from trimtab.skills.usage import Uses, composite
from trimtab.skills.validation import check

NOW = datetime(2026, 1, 1, tzinfo=UTC)
THRESHOLDS = Thresholds()
ORDERS, TRACKING = skill_of(orders), skill_of(tracking)
UNDOABLE = READS | {
    "track": Tool(effect="write", undo=Undo(tool="untrack")),
    "untrack": Tool(effect="write"),
}


def used(successes, failures=0, step="track"):
    uses = Uses()
    outcomes = [Outcome(status="succeeded", calls=3)] * successes
    for outcome in outcomes + [Outcome(status="failed", step=step)] * failures:
        uses = uses.after(outcome, NOW)
    return uses


def problems(skill, parent=None):
    content = msgspec.to_builtins(skill)
    declared = Strategy(kind="skill", content=content)
    rules = KINDS["skill"]
    changes = rules.check_change(msgspec.to_builtins(parent or skill), content, declared)
    return [problem.code for problem in (*rules.check(content, declared), *changes)]


def with_last_step(**changes):
    return replace(TRACKING, steps=(*TRACKING.steps[:2], replace(TRACKING.steps[2], **changes)))


@pytest.mark.parametrize(
    ("skill", "codes"),
    [
        (TRACKING, []),
        (replace(TRACKING, tests=()), ["skill_test"]),
        (with_last_step(arguments={"code": ("input", "email")}), ["skill_test"]),
        (with_last_step(arguments={"code": ("input", "nope")}), ["invalid"]),
        (with_last_step(arguments={"code": ("item",)}), ["invalid"]),
        (with_last_step(tool="refund"), ["invalid"]),
        (with_last_step(recovers="track"), ["invalid"]),
        (replace(TRACKING, name="other"), ["skill_renamed"]),
        (replace(TRACKING, inputs={"email": "any"}), []),
        (replace(TRACKING, inputs={"email": "number"}), ["skill_test", "skill_input"]),
    ],
)
def test_the_kinds_rules_name_what_is_wrong(skill, codes):
    assert problems(skill, TRACKING) == codes


@pytest.mark.parametrize(("tools", "risk"), [(READS, "low"), (UNDOABLE, "medium"), ({}, "high")])
def test_risk_follows_the_declared_effects(tools, risk):
    assert skill_of(tracking, tools).risk == risk


def test_registration_needs_the_tools_and_an_honest_risk():
    assert check_scope(TRACKING, READS) == []
    assert "not registered" in check_scope(TRACKING, {})[0]
    assert "make it high" in check_scope(TRACKING, READS | {"track": Tool()})[0]


def test_use_outweighs_the_prior():
    prior = accepted(tracking)[0].scores
    assert composite(prior, used(0)) == pytest.approx(prior.composite)
    assert composite(prior, used(45, 45)) == pytest.approx(prior.composite * 0.55)


def test_a_failing_skill_is_cut_before_the_step_that_fails():
    refined = evolution.refine(TRACKING, used(8, 2), READS, THRESHOLDS)
    assert refined.scope == ("get_customer", "get_order")
    assert (problems(refined, TRACKING), refined.lineage.parents) == ([], (TRACKING.fingerprint,))
    assert evolution.refine(TRACKING, used(9, 1), READS, THRESHOLDS) is None
    assert evolution.refine(TRACKING, used(8, 2, "get_order"), READS, THRESHOLDS) is None


def test_near_duplicates_merge_their_triggers():
    shorter = replace(TRACKING, steps=TRACKING.steps[:2], trigger=("parcel",))
    assert evolution.are_near_duplicates(TRACKING, shorter, THRESHOLDS)
    assert not evolution.are_near_duplicates(TRACKING, ORDERS, THRESHOLDS)
    assert evolution.absorb(TRACKING, shorter).trigger == ("track", "parcel")


def test_skills_that_are_always_used_together_become_one():
    assert evolution.are_used_together(19, 20, THRESHOLDS)
    assert not evolution.are_used_together(18, 20, THRESHOLDS)
    both = evolution.chain(ORDERS, TRACKING, READS)
    assert (check(both), list(both.inputs)) == ([], ["email", "email_2"])
    assert both.steps[-1].arguments == {"code": ("get_order_2", "parcel", "code")}


def test_a_skill_is_unused_after_thirty_idle_days():
    held = AgentSkill(skill=ORDERS, version=2, serving=True, since=NOW - timedelta(9), uses=used(1))
    unused = [evolution.is_unused(held, NOW + timedelta(days=d), THRESHOLDS) for d in (29, 30)]
    assert unused == [False, True]


@pytest.mark.parametrize(
    ("uses", "receiver", "acknowledged", "action"),
    [
        (used(50), READS, False, "offer"),
        (used(49), READS, False, "withhold"),
        (used(200, 2), READS, False, "withhold"),
        (used(50), {}, True, "withhold"),
        (used(50), READS | {"track": Tool()}, True, "withhold"),
    ],
)
def test_only_a_mature_safe_skill_is_offered(uses, receiver, acknowledged, action):
    assert share(TRACKING, uses, receiver, THRESHOLDS, acknowledged=acknowledged).action == action


def test_medium_risk_needs_acknowledgement():
    skill = skill_of(tracking, UNDOABLE)
    assert share(skill, used(50), UNDOABLE, THRESHOLDS).action == "ask_origin"
    assert share(skill, used(50), UNDOABLE, THRESHOLDS, acknowledged=True).action == "offer"


def test_a_long_good_record_does_not_hide_a_fall():
    assert not evolution.is_failing(used(1000, 10), THRESHOLDS)
    assert evolution.is_failing(used(1000, 11), THRESHOLDS)


def test_each_reason_to_escalate_is_given_and_only_when_it_holds():
    assert not list(escalations(TRACKING, READS, THRESHOLDS, created=[NOW] * 5, now=NOW))
    spread = {name: Tool(system=name) for name in READS}
    risky = skill_of(tracking, spread)
    found = escalations(risky, spread, THRESHOLDS, created=[NOW] * 6, now=NOW)
    assert [flag.code for flag in found] == [
        "escalation_high_risk",
        "escalation_several_systems",
        "escalation_burst",
    ]
