import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from trimtab.bus.codec import decode, encode
from trimtab.schemas.catalog import TASKS
from trimtab.schemas.tasks import Task

PARENT = f"00-{'ab' * 16}-{'cd' * 8}-01"
OTHER = f"00-{'12' * 16}-{'34' * 8}-00"
MALFORMED = [
    "",
    PARENT.upper(),
    PARENT + "\n",
    "ff" + PARENT[2:],
    f"00-{'0' * 32}-{'cd' * 8}-01",
    f"00-{'ab' * 16}-{'0' * 16}-01",
]


def test_a_run_takes_the_current_spans_context_unless_it_is_given_one(agent, recorder):
    carrier = {}
    with TracerProvider().get_tracer("test").start_as_current_span("request"):
        TraceContextTextMapPropagator().inject(carrier)
        agent.run().finish()
        agent.run(traceparent=PARENT).finish()
    agent.run().finish()

    assert [run.traceparent for run in recorder.runs] == [carrier["traceparent"], PARENT, None]


def test_a_runs_record_and_its_steps_carry_the_header(agent, recorder):
    with agent.run(traceparent=PARENT) as run, run.step("fetch"):
        pass

    headers = [dict(encode(event).headers("")) for event in recorder._sink.events]
    assert [found["ce_traceparent"] for found in headers] == [PARENT.encode()] * 2


@pytest.mark.parametrize("given", [*MALFORMED, 7])
def test_a_malformed_context_is_ignored(agent, given):
    assert agent.run(traceparent=given).traceparent is None


@pytest.mark.parametrize(
    ("field", "header", "read"),
    [
        (None, PARENT.encode(), PARENT),
        (OTHER, PARENT.encode(), OTHER),
        (None, b"\xff\x00", None),
        (None, None, None),
    ],
)
def test_the_header_gives_the_context_of_an_event_without_the_field(field, header, read):
    value = encode(Task(id="t", agent="a", traceparent=field)).value
    headers = [("ce_type", b"trimtab.task"), ("ce_traceparent", header)]

    assert decode(TASKS, headers, value).traceparent == read


@pytest.mark.parametrize("given", MALFORMED)
def test_a_malformed_field_never_becomes_a_header(given):
    message = encode(Task(id="t", agent="a", traceparent=given))

    assert "ce_traceparent" not in dict(message.headers(""))
