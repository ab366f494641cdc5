import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.console import caller
from tests.support.serving import served
from tests.support.waiting import eventually
from trimtab.schemas.hashing import reserve_draw

OLD = "Write a briefing for {{reader}}. Never quote private messages."
NEW = "Write a short briefing for {{reader}}. Never quote private messages."


def briefing(content=OLD, **keys):
    return {
        "objective": {"success_criteria": "The reader acts.", "optimize_for": "accepted"},
        "strategies": {
            "system": {
                "kind": "prompt",
                "content": content,
                "variables": {"reader": {"default": "Sam"}},
                "protected": ["Never quote private messages."],
            }
        },
        "verifiers": {"accepted": {"type": "feedback"}},
        "improve": {"watch": {"holdback": "0%"}},
        **keys,
    }


def rendered(template):
    return template.replace("{{reader}}", "Sam")


def kinds(answer):
    return [decision["kind"] for decision in answer["decisions"]]


@pytest.fixture(params=["executor", "embedded SDK"])
def serve(request, loop, name):
    """Applies the agent, and gives a function that runs it once and returns its prompt."""
    if request.param == "executor":
        loop.apply(name, briefing(entrypoint="tests.support.agents:echo"))
        return lambda: loop.cli("run", name)["output"]
    loop.apply(name, briefing())
    agent = loop.embed(name, briefing())

    def run_once():
        with agent.run() as run:
            return run.prompt("system")

    return run_once


def test_an_approved_version_is_served_and_a_rollback_restores_the_old_one(loop, name, serve):
    proposal = loop.propose(name, "system", NEW)
    assert loop.proposal_in(proposal, "waiting")["evidence"]["eval"]["verdict"] == "unavailable"
    assert serve() == rendered(OLD)

    assert kinds(loop.cli("approve", proposal[:8])) == ["approved", "activated"]
    eventually(lambda: serve() == rendered(NEW))

    eventually(lambda: loop.cli("status", name)["instances"])

    answer = loop.cli("rollback", name, "--wait", 20)
    assert kinds(answer) == ["rolled_back"]
    assert [(each["state"], each["restored"]) for each in answer["instances"]] == [
        ("current", True)
    ]
    assert serve() == rendered(OLD)
    assert [v["status"] for v in loop.cli("versions", name)] == ["active", "retired"]


def test_approving_and_activating_can_be_separate_steps(loop, name):
    loop.apply(name, briefing())
    proposal = loop.propose(name, "system", NEW)
    assert "Approve it first" in loop.cli("activate", proposal, status=1)["decisions"][0]["reason"]

    loop.cli("approve", proposal, "--no-activate")
    assert loop.cli("status", name)["strategies"][0]["active"] == 1

    loop.cli("activate", proposal)
    assert loop.cli("status", name)["strategies"][0]["active"] == 2


def test_a_rejection_keeps_its_reason_and_cannot_be_approved_later(loop, name):
    loop.apply(name, briefing())
    proposal = loop.propose(name, "system", NEW)

    loop.cli("reject", proposal, "--reason", "Readers want detail.")

    refusal = loop.cli("approve", proposal, status=1)["decisions"][0]
    assert (refusal["kind"], refusal["actor"]["name"]) == ("refused", "tester")
    assert "Readers want detail." in refusal["reason"]
    assert loop.cli("proposals", "list", name) == []
    assert loop.cli("proposals", "list", name, "--all")[0]["status"] == "rejected"


def test_a_candidate_that_a_guard_refuses_fails_the_command_with_the_cause(loop, name):
    loop.apply(name, briefing())

    proposal = loop.propose(name, "system", NEW.replace("{{reader}}", "everyone"), status=1)

    assert "drops {{reader}}" in loop.proposal_in(proposal, "rejected")["note"]


def test_applying_again_keeps_what_was_learned_and_an_edit_becomes_a_proposal(loop, name):
    assert kinds(loop.apply(name, briefing())) == ["applied", "created"]
    loop.cli("approve", loop.propose(name, "system", NEW))

    assert kinds(loop.apply(name, briefing())) == ["unchanged"]
    edited = loop.apply(name, briefing(f"Good morning. {OLD}"))

    assert kinds(edited) == ["applied", "proposed", "held"]
    assert loop.proposal_in(edited["proposal"], "waiting")["parent"] == 2
    assert loop.cli("status", name)["strategies"][0]["active"] == 2


def test_of_two_children_approved_at_once_one_wins_and_the_other_is_told_why(loop, name):
    loop.apply(name, briefing())
    children = [loop.propose(name, "system", f"{NEW} {word}.") for word in ("Smile", "Nod")]
    approvers = [caller(loop, "approver") for _ in children]

    def approve(approver, child):
        return approver.api("POST", f"/proposals/{child}/approve")

    with ThreadPoolExecutor() as pool:
        won, lost = sorted(pool.map(approve, approvers, children), key=lambda r: r.status_code)

    assert (won.status_code, lost.status_code) == (200, 409)
    assert re.search("Version [23] has replaced its parent", lost.json()["detail"])
    assert len(loop.decisions(name, "activated")) == 1


def test_why_tells_what_changed_who_asked_and_how_it_has_scored_since(loop, name):
    loop.apply(name, briefing())
    agent = loop.embed(name, briefing())
    loop.cli("approve", loop.propose(name, "system", NEW, "--reason", "Readers skim."))
    eventually(lambda: served(agent).version == 2)
    for accepted in (True, True, True, False):
        with agent.run() as run:
            agent.feedback(run.id, "accepted", accepted)

    why = eventually(
        lambda: (w := loop.cli("why", name))["scores"][:1] and w["scores"][0]["scores"] == 4 and w
    )

    assert (why["version"]["author"], why["version"]["reason"]) == ("tester", "Readers skim.")
    assert [(line["change"], line["text"]) for line in why["diff"]] == [
        ("removed", OLD),
        ("added", NEW),
    ]
    assert why["decisions"][-1]["kind"] == "activated"
    assert why["scores"][0]["mean"] == 0.75
    assert why["diff"] == loop.cli("diff", name, "system", 1, 2)
    assert f"+ {NEW}" in loop.screen("why", name)


def test_a_learner_is_called_after_its_count_of_runs_and_pauses_while_a_person_decides(loop, name):
    keys = briefing(improve={"every": "30 runs"})
    keys["strategies"]["system"]["learner"] = "tests.support.agents:append_a_line"
    loop.apply(name, keys)
    agent = loop.embed(name, keys)

    def serve_runs(start, end):
        for n in range(start, end):
            agent.run(id=n).finish()
            agent.feedback(n, "accepted", True)
        eventually(lambda: [s["scores"] for s in loop.cli("why", name)["scores"]] == [end])

    serve_runs(0, 29)
    assert loop.cli("proposals", "list", name) == []
    serve_runs(29, 30)
    [first] = eventually(lambda: loop.cli("proposals", "list", name))
    unreserved = {str(n) for n in range(30) if reserve_draw(name, str(n)) >= 0.2}
    assert set(first["source_runs"]) == unreserved

    serve_runs(30, 60)
    assert len(loop.cli("proposals", "list", name)) == 1
    loop.cli("reject", first["id"], "--reason", "Too curt.")
    [second] = eventually(lambda: loop.cli("proposals", "list", name))
    assert second["rationale"] == "Too curt."
