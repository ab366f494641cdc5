import json
import os
import signal
import urllib.request

import msgspec
import pytest
import yaml
from msgspec.structs import replace

from examples.skills import shop
from tests.support.claude import fails
from tests.support.waiting import eventually
from tests.unit.skills.examples import READS, orders, skill_of, tracking
from trimtab.schemas.hashing import reserve_draw
from trimtab.skills.skillfile import SkillFile, export_skill

SKILL = "customer-then-each-order"
SHOP = yaml.safe_load(shop.AGENT_FILE.read_text())
del SHOP["agent"]
UNWATCHED = {"watch": {"holdback": "0%"}}
TRACKING = skill_of(tracking)


def keys(tools, **section):
    section = {"tools": msgspec.to_builtins(tools), "improve": UNWATCHED, **section}
    return SHOP | {"evaluation": {"reserve": "0%"}, "skills": section}


def skill_in(loop, agent, skill, status):
    def reached():
        found = {view["name"]: view for view in loop.cli("skills", "list", agent)["skills"]}
        assert found.get(skill, {}).get("status") == status, found
        return found[skill]

    return eventually(reached)


def import_(loop, agent, skill, status=0):
    file = loop.write("SKILL.md", export_skill(SkillFile(skill=skill)))
    return loop.cli("skills", "import", agent, file, status=status)


def serving(agent, skill):
    with agent.run(dry_run=True) as run:
        try:
            return run.served(f"skill-{skill}").version
        except LookupError:
            return None


def runs_mined(loop, name):
    query = "SELECT memory->'current'->>'episodes' FROM skill_mining WHERE agent = $1"
    return sum(int(row[0]) for row in loop.sql(query, name))


def health_metrics(loop, name):
    with urllib.request.urlopen(f"{loop.services.address('learner')}/metrics") as response:
        lines = response.read().decode().splitlines()
    suffix = f'{{agent="{name}"}}'
    pairs = (line.split() for line in lines if line.startswith("trimtab_skill") and suffix in line)
    return {metric.removesuffix(suffix): float(value) for metric, value in pairs}


def test_a_mined_skill_cuts_steps_per_task_and_keeps_the_success_rate(loop, name, tmp_path):
    loop.apply(name, SHOP)
    agent = loop.embed(name, SHOP)
    before = shop.work(agent)
    proposed = skill_in(loop, name, SKILL, "proposed")
    proposal = loop.proposal_in(proposed["proposal"], "waiting")
    assert (proposal["learned"], proposal["holds"], proposed["risk"]) == (True, [], "low")
    assert shop.work(agent, 5).steps_per_task > 3

    loop.cli("approve", proposal["id"])
    eventually(lambda: serving(agent, SKILL) == 2)
    loop.apply(name, SHOP | {"description": "Applying again leaves skills alone."})
    after = shop.work(agent)
    assert before.steps_per_task > 4 > 2 > after.steps_per_task
    assert before.success_rate == after.success_rate == 1

    def measured():
        found = health_metrics(loop, name)
        assert found.get("trimtab_skill_reuse_ratio", 0) > 0.4, found
        return found

    metrics = eventually(measured)
    assert metrics["trimtab_skill_success_ratio"] == 1
    assert metrics["trimtab_skill_steps_per_task"] < before.steps_per_task - 1
    assert min(metrics["trimtab_skill_tokens_saved"], metrics["trimtab_skill_patterns_per_run"]) > 0
    assert "for each item of get_customer.orders" in loop.screen("skills", "show", name, SKILL)
    assert "accept" in loop.screen("skills", "list", name)
    path = loop.cli("skills", "export", name, SKILL, "--to", tmp_path)["path"]
    assert f'trimtab-agent: "{name}"' in (tmp_path / SKILL / "SKILL.md").read_text()
    assert path in loop.cli("skills", "export", name, SKILL, "--to", tmp_path, status=1)["error"]

    loop.cli("rollback", name, f"skill-{SKILL}")
    eventually(lambda: not serving(agent, SKILL))
    assert shop.work(agent) == before
    readable = [email for email in list(shop.CUSTOMERS)[:100] if reserve_draw(name, email) >= 0.2]
    early = set(readable) & set(list(shop.CUSTOMERS)[:5])
    eventually(lambda: runs_mined(loop, name) == 3 * len(readable) + len(early))
    assert len(loop.cli("proposals", "list", name, "--all")) == 1


def test_runs_count_once_across_a_killed_learner_and_two_replicas(own_loop, name):
    loop = own_loop(session_seconds=2).start("scorer", "promoter", "learner")
    declared = keys(SHOP["skills"]["tools"])
    loop.apply(name, declared)
    agent = loop.embed(name, declared)
    shop.work(agent, 8)
    eventually(lambda: runs_mined(loop, name) == 8)
    (found, *_) = loop.cli("skills", "list", name)["patterns"]
    assert (found["verdict"], "of the evidence needed" in found["reason"]) == ("defer", True)

    os.kill(loop.processes.pid("learner"), signal.SIGKILL)
    shop.work(agent, 300)
    loop.start_replica("learner")
    loop.start_replica("learner")
    skill_in(loop, name, SKILL, "proposed")
    eventually(lambda: runs_mined(loop, name) == 308)
    patterns = loop.cli("skills", "list", name)["patterns"]
    kept = {found["verdict"]: found["support"] for found in patterns if found["name"] == SKILL}
    assert (kept["accept"], "defer" in kept) == (308, True)
    assert len(loop.cli("proposals", "list", name, "--all")) == 1


def test_a_skill_that_wins_its_offline_evaluation_is_activated_with_no_person(loop, name):
    cases = [{"input": email, "expected": len(ids)} for email, ids in shop.CUSTOMERS.items()]
    improve = {"approval": "auto", "evidence": ["eval"], **UNWATCHED}
    declared = keys(SHOP["skills"]["tools"], improve=improve) | {
        "entrypoint": "tests.support.skilled:count_orders",
        "verifiers": {"correct": {"type": "exact_match"}},
        "evaluation": {"cases": str(loop.write("c.jsonl", "\n".join(map(json.dumps, cases[:30]))))},
    }
    loop.apply(name, declared)
    proposal = loop.proposal_in(import_(loop, name, skill_of(orders))["proposal"], "kept")
    (contrast,) = proposal["evidence"]["eval"]["contrasts"]
    assert (contrast["control"], contrast["candidate"], proposal["approval"]) == (0, 1, None)


def test_one_run_is_enough_when_a_person_asks(loop, name):
    unmined = {"skills": {"tools": SHOP["skills"]["tools"]}}
    loop.apply(name, unmined)
    agent = loop.embed(name, unmined)
    emails = sorted(shop.CUSTOMERS, key=lambda email: reserve_draw(name, email))
    for run_id, email in ((f"{name}-reserved", emails[0]), (name, emails[-1])):
        with agent.run(id=run_id, unit=email, input=email) as run:
            shop.answer(run, "", email)
    for run_id in (name, f"{name}-reserved"):
        eventually(lambda run_id=run_id: loop.cli("runs", "show", run_id)["steps"])
    refusal = loop.cli("skills", "learn", f"{name}-reserved", status=1)
    assert "kept for evaluation" in refusal["error"]
    proposal = loop.proposal_in(loop.cli("skills", "learn", name)["proposal"], "waiting")
    assert (proposal["strategy"], proposal["source_runs"]) == (f"skill-{SKILL}", [name])


def test_auto_approval_starts_a_canary_but_hands_an_escalation_to_a_person(loop, name):
    tools = msgspec.to_builtins(READS) | {"track": {"effect": "write", "system": "post"}}
    tools["get_order"]["system"] = "shop"
    loop.apply(name, keys(tools, improve={"approval": "auto"}, thresholds={"burst": 1}))
    loop.proposal_in(import_(loop, name, skill_of(orders))["proposal"], "canary")

    held = loop.proposal_in(import_(loop, name, TRACKING)["proposal"], "waiting")
    codes = ["escalation_high_risk", "escalation_several_systems", "escalation_burst"]
    assert [flag["code"] for flag in held["holds"]] == codes
    assert [decision["proposal"] for decision in loop.decisions(name, "held")] == [held["id"]]
    loop.apply(name, keys(tools))
    assert loop.proposal_in(held["id"], "waiting")["holds"] == held["holds"]
    loop.cli("approve", held["id"], status=1)
    loop.cli("approve", held["id"], "--override", "Tracking is harmless.")
    assert skill_in(loop, name, TRACKING.name, "active")["risk"] == "high"


def test_a_skill_beyond_the_agents_tools_is_refused_and_leaves_nothing(loop, name):
    loop.apply(name, keys({"get_customer": {"effect": "read"}}))
    (decision,) = import_(loop, name, TRACKING, status=1)["decisions"]
    assert "needs the tool 'get_order'" in decision["reason"]
    assert loop.cli("skills", "list", name)["skills"] == []


def tracker(loop, name, declared, skill, track):
    loop.apply(name, declared)
    loop.cli("approve", import_(loop, name, skill)["proposal"])
    agent = loop.embed(name, declared)
    agent.tool(lambda email: {"last_order": "O1"}, "get_customer")
    agent.tool(lambda order_id: {"parcel": {"code": "P1"}}, "get_order")
    for tool in skill.scope[2:]:
        agent.tool(track, tool)
    eventually(lambda: serving(agent, skill.name))
    return agent


def use(agent, skill, times):
    for _ in range(times):
        with agent.run() as run:
            outcome = run.skills.use(skill.name, {"email": "sam@example.com"})
    return outcome


def test_a_failing_skill_is_escalated_then_shortened_and_once_unused_archived(loop, name):
    agent = tracker(loop, name, keys(READS), TRACKING, lambda code: 1 / 0)
    assert use(agent, TRACKING, 10).status == "failed"
    (decision,) = eventually(lambda: loop.decisions(name, "escalated"))
    assert (decision["version"], "0 of its last 10" in decision["reason"]) == (2, True)

    def open_proposal():
        return loop.cli("skills", "show", name, TRACKING.name)["proposal"]

    loop.cli("approve", eventually(open_proposal))
    eventually(lambda: serving(agent, TRACKING.name) == 3)
    assert use(agent, TRACKING, 1).status == "succeeded"

    loop.apply(name, keys(READS, thresholds={"archive_after": "1ms"}))
    loop.cli("approve", eventually(lambda: agent.run().finish() or open_proposal()))
    assert (
        skill_in(loop, name, TRACKING.name, "archived")["skill"]["lineage"]["origin"] == "refined"
    )
    eventually(lambda: use(agent, TRACKING, 1).status == "refused")


@pytest.mark.parametrize("risk", ["low", "medium"])
def test_a_mature_skill_is_offered_and_at_medium_risk_only_once_acknowledged(loop, name, risk):
    track, receiver = f"track-{name}", f"{name}-receiver"
    skill = msgspec.json.decode(
        msgspec.json.encode(TRACKING)
        .replace(b'"tool":"track"', f'"tool":"{track}"'.encode())
        .replace(b'"track"],"risk"', f'"{track}"],"risk"'.encode()),
        type=type(TRACKING),
    )
    skill = replace(skill, risk=risk)
    declared = keys(dict.fromkeys(skill.scope, READS["track"]), thresholds={"mature_uses": 10})
    loop.apply(receiver, declared)
    use(tracker(loop, name, declared, skill, lambda code: "in transit"), skill, 10)
    if risk == "medium":
        (request,) = eventually(lambda: loop.decisions(name, "share_requested"))
        assert request["receiver"] == receiver
        assert loop.cli("skills", "list", receiver)["skills"] == []
        loop.cli("skills", "acknowledge", name, skill.name, receiver)
    offer = skill_in(loop, receiver, skill.name, "proposed")
    assert (offer["uses"], offer["skill"]["lineage"]["agent"]) == (0, name)
    assert offer["composite"] == round(skill.prior.composite, 2)
    loop.proposal_in(offer["proposal"], "waiting")


@pytest.mark.parametrize(
    ("answer", "skill"),
    [
        ({"name": "Order History!", "purpose": "Lists a\ncustomer's orders."}, "order-history"),
        (fails(400, "invalid_request_error"), SKILL),
    ],
)
def test_claude_names_a_skill_without_seeing_a_run_and_is_not_needed(loop, name, answer, skill):
    declared = keys(SHOP["skills"]["tools"], named_by_claude=True) | {"claude": {"model": name}}
    loop.claude.script(name, answer)
    loop.apply(name, declared)
    shop.work(loop.embed(name, declared), 40)
    description = skill_in(loop, name, skill, "proposed")["skill"]["description"]
    assert description.startswith("Calls" if skill == SKILL else "Lists a customer's orders. Calls")
    (asked,) = loop.claude.asked(name)
    assert ("get_order" in asked.user, "example.com" in asked.user) == (True, False)
