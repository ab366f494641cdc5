"""The real `anthropic` client, through every way in which a call can end."""

import asyncio
import os
from dataclasses import replace
from datetime import date

import pytest

from tests.support.claude import Answer, fails, says
from trimtab import agentfile
from trimtab.llm import MemoryAccount, ModelError, as_data

PROMPT = {"system": {"kind": "prompt", "content": "Send people to help@example.org."}}


def model(claude, /, occasion="one", purpose="judge", **keys):
    definition = agentfile.from_mapping({"agent": "a", "strategies": PROMPT, **keys})
    return claude.model(definition, purpose=purpose, occasion=occasion)


async def failure(question):
    with pytest.raises(ModelError) as caught:
        await question
    return caught.value


@pytest.mark.parametrize(
    "trouble",
    [
        fails(429, "rate_limit_error"),
        fails(500, "api_error"),
        fails(504, "timeout_error"),
        fails(529, "overloaded_error"),
    ],
)
async def test_passing_trouble_is_retried_and_then_given_up_on(claude, server, trouble):
    server.script("m", trouble, trouble, "Hello.", trouble)

    assert (await model(claude).ask("Hi")).text == "Hello."
    error = await failure(model(claude).ask("Hi again"))

    assert (error.failure, len(server.asked("m"))) == ("unavailable", 6)
    assert f"{trouble.status} {trouble.body['error']['type']}" in str(error)
    assert "req_1" in str(error)


async def test_a_rate_limit_is_waited_out_for_as_long_as_it_says(claude, server):
    server.script("m", fails(429, "rate_limit_error", retry_after=0.7), "Hello.")

    await model(claude).ask("Hi")

    first, second = server.asked("m")
    assert second.at - first.at >= 0.7


@pytest.mark.parametrize("settings", [{"claude_timeout_seconds": 0.3}])
@pytest.mark.parametrize(
    "slow", [says("Late.", delay=2), fails(429, "rate_limit_error", retry_after=3600)]
)
async def test_no_call_waits_past_its_time_and_it_stays_counted(claude, server, slow):
    server.script("m", slow)
    limited = model(claude, claude={"daily_tokens": 3000})

    assert "in time" in str(await failure(limited.ask("Hi")))
    assert (await failure(limited.ask("Hi"))).failure == "budget"


async def test_a_dropped_connection_is_retried(claude, server):
    server.script("m", Answer(None), "Hello.")

    assert (await model(claude).ask("Hi")).text == "Hello."


@pytest.mark.parametrize("status", [400, 401, 402, 403, 404, 413])
async def test_a_rejected_request_is_not_retried_and_costs_nothing(claude, server, status):
    server.script("m", fails(status, "an_error", message="The cause."), "Hello.")
    limited = model(claude, claude={"daily_tokens": 3000})

    error = await failure(limited.ask("Hi"))

    assert (error.failure, "The cause." in str(error)) == ("rejected", True)
    assert (await limited.ask("Hi")).text == "Hello."


async def test_a_spend_limit_is_not_taken_for_a_rate_limit(claude, server):
    details = {"error_code": "enforced_spend_limit_reached"}
    server.script("m", fails(429, "rate_limit_error", details=details))

    assert (await failure(model(claude).ask("Hi"))).failure == "rejected"
    assert len(server.asked("m")) == 1


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        (says("I cannot", stop="refusal"), "refused"),
        (says("Yes, unless", stop="max_tokens"), "cut_off"),
        (says("Yes, unless", stop="model_context_window_exceeded"), "cut_off"),
        (says("Yes", stop="a_reason_from_the_future"), "unreadable"),
        (says("", thinking="Let me see."), "unreadable"),
    ],
)
async def test_an_unfinished_reply_is_an_error_that_is_paid_for_once(
    claude, server, reply, expected
):
    server.script("m", reply)

    errors = [await failure(model(claude).ask("Hi")) for _ in range(2)]

    assert [(error.failure, error.reply.tokens) for error in errors] == [(expected, 120)] * 2
    assert len(server.asked("m")) == 1


@pytest.mark.parametrize("body", ["<html>Welcome</html>", {"hello": "world"}])
async def test_a_server_that_is_not_the_api_is_named_as_the_cause(claude, server, body):
    server.script("m", Answer(body))

    assert "TRIMTAB_CLAUDE_URL" in str(await failure(model(claude).ask("Hi")))


@pytest.mark.parametrize("profiles", ["ANTHROPIC_CONFIG_DIR", "XDG_CONFIG_HOME"])
async def test_a_missing_key_is_named(claude, server, monkeypatch, tmp_path, profiles):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    monkeypatch.delenv("ANTHROPIC_CONFIG_DIR")
    for variable in ("HOME", profiles):
        monkeypatch.setenv(variable, str(tmp_path))
    server.script("m", "Hello.")

    assert "ANTHROPIC_API_KEY" in str(await failure(model(claude).ask("Hi")))
    assert server.asked("m") == []


async def test_the_key_can_be_in_a_file(claude, server, monkeypatch, tmp_path):
    (tmp_path / "key").write_text(f"{os.environ['ANTHROPIC_API_KEY']}\n")
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    monkeypatch.setenv("ANTHROPIC_API_KEY_FILE", str(tmp_path / "key"))
    server.script("m", "Hello.")

    assert (await model(claude).ask("Hi")).text == "Hello."


async def test_only_the_same_question_on_the_same_occasion_is_free(claude, server):
    server.script("m", says("1", thinking="Hm."), "2", "3")
    asked = [("one", "Hi"), ("one", "Hi"), ("two", "Hi"), ("one", "Ho")]

    assert [(await model(claude, o).ask(text)).text for o, text in asked] == ["1", "1", "2", "3"]


async def test_calls_at_once_cannot_pass_the_budget_and_it_renews_each_day(claude, server):
    server.script("m", says("Hello.", tokens=(20, 1000)))
    keys = {"claude": {"daily_tokens": 3500}}

    calls = (model(claude, **keys).ask(str(n), max_tokens=1000) for n in range(8))
    await asyncio.gather(*calls, return_exceptions=True)

    assert len(server.asked("m")) == 3
    tomorrow = replace(claude, today=lambda: date(2999, 1, 1))
    assert await model(tomorrow, **keys).ask("Hi", max_tokens=1000)


async def test_learning_leaves_a_prompt_agent_the_last_fifth_of_its_budget(claude, server):
    server.script("m", "Hello.")
    claude = replace(claude, account=MemoryAccount(lambda agent, day: 80_000))
    keys = {"claude": {"prompt": "system", "daily_tokens": 100_000}}

    assert (await failure(model(claude, **keys).ask("Hi"))).failure == "budget"
    assert await model(claude, purpose="agent", **keys).ask("Hi")


async def test_all_is_redacted_but_what_the_files_own_prompt_holds(claude, server):
    server.script("m", "Hello.")
    keys = {"privacy": {"patterns": {"order": r"ORD-\d+"}}, "claude": {"redact": False}}
    text = "ORD-7 for ann@example.com, from help@example.org"

    await model(claude, **keys).ask(text, system=text)
    await model(claude, purpose="agent", **keys).ask(text)

    judge, agent = server.asked("m")
    assert judge.system == judge.user == "[order] for [email], from help@example.org"
    assert agent.user == text


def test_a_number_at_the_start_of_a_line_is_redacted_before_json_hides_it():
    definition = agentfile.from_mapping({"agent": "a"})

    assert as_data(["Card:\n4111 1111 1111 1111"], definition) == '["Card:\\n[card]"]'
