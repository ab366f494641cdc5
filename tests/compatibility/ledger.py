"""A small ledger with a history, made by running the product, and its dump.

The tests of every release read `AGENT`, so add to this history and change nothing in it.
"""

import json
import re
import shutil
import socket
import subprocess
from datetime import UTC, datetime

from tests.compatibility import frozen
from tests.support.console import publish
from tests.support.serving import served
from tests.support.waiting import eventually
from trimtab.schemas.proposals import Drift
from trimtab.stack.cache import user_cache
from trimtab.stack.postgres_programs import find_programs

NAME = "quiz"
FIRST, PROVEN = (
    "Say yes to the numbers that you know: 0",
    "Say yes to the numbers that you know: all",
)
# Set on each strategy: on the agent it would mine skills, and a run that is read cannot be kept.
_IMPROVE = {"watch": {"holdback": "0%"}, "canary": {"steps": ["50%"]}}
AGENT = {
    "entrypoint": "tests.support.agents:answer_if_told",
    "objective": {"success_criteria": "The answer is right.", "optimize_for": "right"},
    "strategies": {
        "system": {"kind": "prompt", "content": FIRST, "improve": _IMPROVE},
        "limits": {"kind": "policy", "content": {"items": 5}, "improve": _IMPROVE},
    },
    "verifiers": {"right": {"type": "exact_match"}},
    "evaluation": {"cases": "cases.jsonl", "min_cases": 5, "reserve": "0%"},
    "skills": {"tools": {"get_customer": {"effect": "read"}, "get_order": {"effect": "read"}}},
    "tenancy": "overrides",
}
TABLES = (
    *("agents", "lineages", "versions", "proposals", "decisions", "looks", "drifts"),
    *("cases", "kept_runs", "evaluations", "evaluation_cases", "promoter_erasures", "tokens"),
    *("runs", "traces", "feedback", "scores", "exposures", "windows"),
)
"""Those that the dump must have rows in."""

_READINGS = (
    f"versions {NAME}",
    f"diff {NAME} system",
    f"proposals list {NAME} --all",
    f"decisions list {NAME} --limit 100",
    f"drift list {NAME}",
    f"runs show live-0 --agent {NAME}",
    f"runs show live-3 --agent {NAME}",
    "tokens list",
)
# Comments, psql's own commands, and settings, some of which an older PostgreSQL lacks.
_NOT_DATA = re.compile(r"^(--.*|\\.*|SET .*|SELECT pg_catalog\.set_config.*|)\n", re.MULTILINE)


def record(release, loop):
    """Also keeps the cache of an agent that followed the ledger."""
    loop.start("promoter", "scorer", "learner", "executor")
    _make_history(loop, release / "SKILL.md")
    loop.close_agents()
    loop.services.stop()
    if empty := [table for table in TABLES if not loop.sql(f"SELECT FROM {table} LIMIT 1")]:
        raise RuntimeError(f"The history left no rows in {', '.join(empty)}.")

    programs = find_programs(None, user=None, cache=user_cache(), progress=print)
    options = "--no-owner", "--no-privileges", "--rows-per-insert=1000"
    dump = subprocess.check_output([programs / "pg_dump", *options, loop.settings.database])
    (release / "ledger.sql").write_text(_anonymous(_NOT_DATA.sub("", dump.decode())), "utf-8")
    readings = json.dumps({command: loop.cli(*command.split()) for command in _READINGS})
    frozen.write(release / "ledger.json", json.loads(_anonymous(readings)))
    shutil.copytree(loop.home / "cache", release / "home/cache")


def _make_history(loop, skill):
    file = loop.agent_file(NAME, AGENT)
    cases = (json.dumps({"input": n, "expected": "yes"}) for n in range(1, 7))
    file.with_name("cases.jsonl").write_text("\n".join(cases))
    loop.cli("apply", file)
    agent = loop.embed(NAME, AGENT)

    def approved(strategy, content, *options, tenant=()):
        proposal = loop.propose(NAME, strategy, content, *tenant)
        loop.cli("approve", proposal, "--override", "It is safe.", *options)
        return proposal

    proven = loop.propose(NAME, "system", PROVEN)
    loop.proposal_in(proven, "waiting")
    loop.cli("approve", proven)
    # The later proposals need no evaluation, whose runs would make the dump large.
    loop.apply(NAME, {key: AGENT[key] for key in AGENT.keys() - {"entrypoint", "evaluation"}})
    approved("limits", {"items": 4})
    loop.cli("rollback", NAME, "limits", "--reason", "Too few.")
    loop.cli("reject", loop.propose(NAME, "limits", {"items": 9}), "--reason", "Too many.")
    approved("limits", {"items": 2}, tenant=("--tenant", "acme"))
    loop.propose(NAME, "limits", {"items": 6})
    loop.cli("skills", "import", NAME, skill)
    canary = approved("system", f"{PROVEN} of them", "--canary")
    eventually(lambda: served(agent).experiment)

    for n in range(4):
        with agent.run(id=f"live-{n}", unit=f"reader-{n}", input={"number": n}) as run:
            run.prompt("system")
            with run.step("look up", tool="table") as step:
                step.result = {"known": True}
            run.output = "yes, café"
        agent.feedback(run.id, "expected", "yes, café", comment="As it should be.")
    eventually(lambda: loop.cli("proposals", "show", canary)["proposal"]["evidence"].get("canary"))
    eventually(lambda: loop.sql("SELECT sum(scores) FROM windows")[0][0] == 4)

    loop.cli("runs", "keep", "live-1", "--agent", NAME, "--expected", "yes")
    loop.cli("erase", NAME, "--unit", "reader-3", "--reason", "They asked.")
    loop.cli("tokens", "create", "on-call", "--role", "approver")
    now = datetime.now(UTC)
    fall = {"before": 0.9, "after": 0.6, "onset": now, "detected_at": now}
    publish(loop, Drift(id="drift-1", agent=NAME, verifier="right", versions={"system": 2}, **fall))
    eventually(lambda: loop.cli("drift", "list", NAME))


def _anonymous(text):
    """Runs and reports name the machine that made them."""
    return re.sub(rf"\b{re.escape(socket.gethostname())}(?=:\d)", "host", text)
