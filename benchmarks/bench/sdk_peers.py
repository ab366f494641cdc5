"""Records the payload with a peer's SDK, and prints the microseconds a run in the agent's thread.

It runs among the peers. Each exports in batches in the background, with its default settings.
"""

import json
import sys

from benchmarks.bench.payload import PROMPT, Turn
from benchmarks.bench.sdk_timing import microseconds_in_thread


def otel(runs: int, url: str) -> float:
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    provider = TracerProvider()
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(f"{url}/v1/traces")))
    tracer = provider.get_tracer("bench")

    def record(turn: Turn) -> None:
        asked = {
            "user.id": turn.customer,
            "gen_ai.input.messages": turn.request,
            "gen_ai.system_instructions": PROMPT.replace("{{customer}}", turn.customer),
        }
        with tracer.start_as_current_span("airline", attributes=asked) as run:
            for call in turn.calls:
                given = {
                    "gen_ai.tool.name": call.tool,
                    "gen_ai.tool.call.arguments": json.dumps(call.arguments),
                }
                with tracer.start_as_current_span(call.tool, attributes=given) as step:
                    step.set_attribute("gen_ai.tool.call.result", json.dumps(call.result))
            run.set_attributes(
                {
                    "gen_ai.output.messages": turn.reply,
                    "gen_ai.usage.input_tokens": turn.input_tokens,
                    "gen_ai.usage.output_tokens": turn.output_tokens,
                }
            )

    taken = microseconds_in_thread(record, runs)
    provider.shutdown()
    return taken


def langfuse(runs: int, url: str) -> float:
    from langfuse import Langfuse

    client = Langfuse(public_key="pk-bench", secret_key="sk-bench", base_url=url)
    observe = client.start_as_current_observation

    def record(turn: Turn) -> None:
        prompt = PROMPT.replace("{{customer}}", turn.customer)
        asked = {"user": turn.customer, "system": prompt, "request": turn.request}
        with observe(name="airline", as_type="generation", input=asked) as run:
            for call in turn.calls:
                with observe(name=call.tool, as_type="tool", input=call.arguments) as step:
                    step.update(output=call.result)
            used = {"input": turn.input_tokens, "output": turn.output_tokens}
            run.update(output=turn.reply, usage_details=used)

    taken = microseconds_in_thread(record, runs)
    client.shutdown()
    return taken


if __name__ == "__main__":
    print({"otel": otel, "langfuse": langfuse}[sys.argv[1]](int(sys.argv[2]), sys.argv[3]))
