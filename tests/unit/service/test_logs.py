import json
import logging
import subprocess
import sys

import asyncpg
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sqlalchemy.exc import DBAPIError

from trimtab.plugins.loader import PluginError, load
from trimtab.schemas.runs import Step
from trimtab.service.logs import JsonFormatter, Repeats
from trimtab.settings import Settings

PROMPT = "the customer's card is 4111"


def line(message, *args, error=None, logger="trimtab.test", secrets=()):
    info = error and (type(error), error, error.__traceback__)
    record = logging.LogRecord(logger, logging.ERROR, __file__, 1, message, args, info)
    return JsonFormatter("scorer", secrets).format(record)


def raised(error, cause=None):
    try:
        raise error from cause
    except BaseException as caught:
        return caught


@pytest.mark.parametrize(
    "error",
    [
        ValueError(PROMPT),
        KeyError(PROMPT),
        RuntimeError(PROMPT),
        OSError(PROMPT),
        FileNotFoundError(2, PROMPT, PROMPT),
        SyntaxError(PROMPT, ("file", 1, 1, PROMPT)),
        ExceptionGroup(PROMPT, [ValueError(PROMPT)]),
        asyncpg.UniqueViolationError(PROMPT),
        DBAPIError(f"INSERT '{PROMPT}'", [PROMPT], asyncpg.DataError(PROMPT)),
    ],
    ids=lambda error: type(error).__name__,
)
def test_an_exception_is_logged_by_type_and_frames_and_never_by_its_text(error):
    error.add_note(PROMPT)
    error = raised(error, raised(TypeError(PROMPT)))

    text = line("Failed: %s, or %r in %s", error, error, [error], error=error)

    assert "4111" not in text
    first, cause, *_ = json.loads(text)["errors"]
    assert first["error"].startswith(type(error).__name__)
    assert first["frames"][-1].endswith("in raised")
    assert cause["error"] == "TypeError"


def test_faults_of_the_network_and_the_database_keep_their_cause():
    assert "Connection refused" in line("%s", ConnectionRefusedError(111, "Connect call failed"))
    assert "SQLSTATE 28P01" in line("%s", asyncpg.InvalidPasswordError("for user"))


def test_code_that_cannot_be_imported_is_named_without_what_it_raised(tmp_path, monkeypatch):
    (tmp_path / "failing_agent.py").write_text(f"raise ValueError({PROMPT!r})")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(PluginError) as caught:
        load("failing_agent:run", Settings(imports=("failing_agent",)))

    text = line("%s", caught.value, error=caught.value)

    assert "Cannot import failing_agent:run" in text
    assert "4111" not in text


def test_objects_and_arguments_that_do_not_fit_are_not_printed():
    step = Step(id="1", name=PROMPT, started_at=None)

    assert "4111" not in line("%r and %s", step, PROMPT.encode()) + line(step)
    assert json.loads(line("%d", PROMPT))["message"] == "%d"
    assert "4111" not in line(f"Exception in callback f({PROMPT!r})", logger="asyncio")


@given(st.text(), st.text())
def test_any_text_stays_on_one_line_without_the_secret(before, after):
    text = line("%s", f"{before}hunter2-hunter2{after}", secrets=["hunter2-hunter2"])

    assert len(text.splitlines()) == 1
    assert "hunter2-hunter2" not in json.loads(text)["message"]


def test_a_configured_process_leaks_nothing_however_it_fails():
    script = """
import asyncio, logging, threading
from trimtab.service import logs
from trimtab.settings import Settings

database = "postgresql://app:SECRET%2Fone@db/ledger"
settings = Settings(database=database, slack_webhooks=("https://hooks.example/SECRET",))
logs.configure("learner", settings, {"ANTHROPIC_API_KEY": "SECRET-key"})
log = logging.getLogger("library")
log.warning("%s %s %s %s", database, "SECRET/one", settings.slack_webhooks[0], "SECRET-key")
log.warning("amqp://someone:SECRET@host", extra={"run_id": "run-1"})

def fail():
    raise ValueError("SECRET")

async def forget():
    async def failing():
        fail()
    asyncio.create_task(failing())
    await asyncio.sleep(0)

thread = threading.Thread(target=fail)
thread.start()
thread.join()
asyncio.run(forget())
fail()
"""
    output = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr

    lines = [json.loads(text) for text in output.splitlines()]
    assert "SECRET" not in output
    assert lines[1]["run_id"] == "run-1"
    assert [each["errors"][0]["error"] for each in lines[2:]] == ["ValueError"] * 3


def test_a_line_of_the_kafka_client_is_repeated_only_every_ten_seconds():
    repeats = Repeats()

    def passes(name, line, at):
        return repeats.filter(logging.makeLogRecord({"name": name, "lineno": line, "created": at}))

    assert [passes("aiokafka.conn", 1, at) for at in (0, 1, 9, 10)] == [True, False, False, True]
    assert passes("aiokafka.conn", 2, 10)
    assert [passes("trimtab.service.dispatcher", 1, 10) for _ in range(2)] == [True, True]
