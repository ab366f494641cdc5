"""A Pydantic AI agent that reports through stock OpenTelemetry. It does not import trimtab."""

import json
import os
import sys
from urllib.parse import urlencode
from urllib.request import Request, urlopen

from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http._log_exporter import OTLPLogExporter
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk._logs import LoggerProvider
from opentelemetry.sdk._logs.export import BatchLogRecordProcessor
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from pydantic_ai import Agent

GATEWAY = os.environ["GATEWAY_URL"]
HEADERS = {"Authorization": f"Bearer {os.environ['GATEWAY_TOKEN']}"}
FALLBACK = {"content": "Look the order up, and say where it is.", "attributes": {}}

traces, logs = TracerProvider(), LoggerProvider()
traces.add_span_processor(
    BatchSpanProcessor(OTLPSpanExporter(f"{GATEWAY}/v1/traces", headers=HEADERS))
)
logs.add_log_record_processor(
    BatchLogRecordProcessor(OTLPLogExporter(f"{GATEWAY}/v1/logs", headers=HEADERS))
)
trace.set_tracer_provider(traces)
Agent.instrument_all()

# `test` is Pydantic AI's offline stand-in: it calls each tool, and repeats the results.
orders = Agent(os.environ.get("MODEL", "test"), name="orders")


@orders.tool_plain
def find_order(number: str) -> dict[str, str]:
    """Where an order is now."""
    return {"state": "shipped"}


def version_for(customer: str) -> dict:
    """Optional: lets trimtab choose the prompt, so that it can run a canary."""
    url = f"{GATEWAY}/v1/agents/orders/strategies/system/version?{urlencode({'unit': customer})}"
    try:
        with urlopen(Request(url, headers=HEADERS), timeout=2) as response:
            return json.load(response)
    except OSError as error:
        print(f"Serving the fallback prompt: {error}", file=sys.stderr)
        return FALLBACK


def answer(customer: str, question: str) -> tuple[str, str]:
    """The run's id, which is its trace's, and the answer."""
    version = version_for(customer)
    tracer = traces.get_tracer("orders")
    with tracer.start_as_current_span("answer", attributes=version["attributes"]) as span:
        text = orders.run_sync(question, instructions=version["content"]).output
        logs.get_logger("orders").emit(
            event_name="gen_ai.evaluation.result",
            attributes={
                "gen_ai.evaluation.name": "grounded",
                "gen_ai.evaluation.score.value": float("shipped" in text),
            },
        )
    return trace.format_trace_id(span.get_span_context().trace_id), text


if __name__ == "__main__":
    run_id, text = answer("customer-17", "Where is order A-1042?")
    print(text, file=sys.stderr)
    print(run_id)
