"""The default provider's settings and key, and every call's budget and redaction."""

import asyncio
import os
from dataclasses import replace
from datetime import date

import pytest

from tests.support.claude import Answer, fails, says
from trimtab import agentfile
from trimtab.llm import MemoryAccount, ModelError, as_data

PROMPT = {"system": {"kind": "prompt", "content": "Send people to help@example.org."}}


def model(claude, /, trigger="one", purpose="judge", **keys):
    definition = agentfile.from_mapping({"agent": "a", "strategies": PROMPT, **keys})
    return claude.model(definition, purpose=purpose, trigger=trigger)


async def failure(question):
    with pytest.raises(ModelError) as caught:
        await question
    return caught.value


async def test_the_default_provider_retries_as_its_setting_says(claude, server):
    server.script("m", fails(529, "overloaded_error"))

    assert "529 overloaded_error" in str(await failure(model(claude).ask("Hi")))
    assert len(server.asked("m")) == 3


@pytest.mark.parametrize("settings", [{"claude_timeout_seconds": 0.1}])
async def test_the_default_provider_waits_as_its_setting_says(claude, server):
    server.script("m", says("Late.", delay=2))

    assert "in time" in str(await failure(model(claude).ask("Hi")))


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
