"""The examples that wrap a real `anthropic` client, with a scripted server behind it."""

import json
import runpy

import pytest
from fastapi.testclient import TestClient

from tests.support.claude import uses
from tests.support.loop import ROOT, Loop
from tests.support.plain_kafka import PlainKafka
from tests.support.waiting import eventually

MODEL = "claude-sonnet-5-6"
PARENT = f"00-{'ab' * 16}-{'cd' * 8}-01"
TOOLS, SERVICE = ROOT / "examples/claude_tools", ROOT / "examples/fastapi_service"


@pytest.fixture(scope="module")
def loop(addresses, tmp_path_factory):
    home = tmp_path_factory.mktemp("loop")
    loop = Loop(addresses, home, imports=("assistant",), import_path=(str(TOOLS),))
    try:
        environ = {"ANTHROPIC_BASE_URL": loop.claude.url}
        yield loop.start("promoter", "scorer", "executor", environ=environ)
    finally:
        loop.stop()


def shown(loop, run_id, until):
    def ready():
        view = loop.cli("runs", "show", run_id)
        return until(view) and view

    return eventually(ready, 30)


def test_the_tool_using_agent_reports_its_calls_and_its_tasks_trace_context(loop):
    loop.cli("apply", TOOLS / "agent.yaml")
    loop.claude.script(
        MODEL,
        uses(("list_orders", {"email": "sam@example.com"})),
        lambda asked: uses(*(("get_order", {"order_id": o}) for o in json.loads(*asked.results))),
        "Your chain is in transit.",
    )
    task = {"id": "t1", "agent": "orders", "input": "Where is my chain?"}

    PlainKafka(loop.settings).send("tasks.orders", "task", task, traceparent=PARENT)

    view = shown(loop, "t1", lambda view: view["output"] and len(view["steps"]) == 6)
    assert view["output"] == "Your chain is in transit."
    names = [step["name"] for step in view["steps"]]
    assert names == ["claude", "list_orders", "claude", "get_order", "get_order", "claude"]
    assert "in transit" in view["steps"][4]["result"]
    assert view["record"]["usage"] == {"input_tokens": 300, "output_tokens": 60}
    assert PARENT in loop.screen("runs", "show", "t1")


def test_the_fastapi_service_records_answers_streams_and_ratings(loop, monkeypatch):
    for name, value in {**loop.env, "ANTHROPIC_BASE_URL": loop.claude.url}.items():
        monkeypatch.setenv(name, value)
    loop.cli("apply", SERVICE / "agent.yaml")
    loop.claude.script(MODEL, "We do.", "Until six.")
    service = runpy.run_path(str(SERVICE / "service.py"))
    question = {"customer": "c-17", "text": "Do you fit tyres?", "plan": "gold"}

    with TestClient(service["app"]) as browser:
        answer = browser.post("/answers", json=question, headers={"traceparent": PARENT}).json()
        streamed = browser.post("/streams", json=question)
        browser.post(f"/runs/{answer['run']}/rating", json={"helpful": True})
    service["frontdesk"].close()

    assert (answer["text"], streamed.text) == ("We do.", "Until six.")
    assert "plan is gold" in loop.claude.asked(MODEL)[-1].system
    rated = shown(loop, answer["run"], lambda view: view["scores"].get("helpful"))
    assert (rated["scores"]["helpful"]["value"], rated["record"]["traceparent"]) == (1, PARENT)
    view = shown(loop, streamed.headers["run-id"], lambda view: view["steps"])
    assert view["output"] == view["steps"][0]["result"] == "Until six."
