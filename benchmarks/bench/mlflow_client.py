"""Gives an MLflow server the payload, and prints the seconds that it took. Runs among the peers.

The server gets the two requests for each trace that MLflow's own client sends, at their cheapest:
the scores ride in the trace's record, and the spans of many traces share one OTLP request.
Every request is built before the clock starts, as trimtab's backlog is.
"""

import json
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import requests
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from benchmarks.bench.payload import PROMPT, Turn, turns

_TRACES_PER_REQUEST = 85  # The batch exporter's default is 512 spans.
_THREADS = 4
_EXPERIMENT = "0"

Request = tuple[str, str, bytes]


def requests_for(some: list[Turn]) -> list[Request]:
    export = ExportTraceServiceRequest()
    spans = export.resource_spans.add().scope_spans.add().spans
    records = []
    for turn in some:
        trace, root, now = os.urandom(16), os.urandom(8), time.time_ns()
        asked = {"system": PROMPT, "customer": turn.customer, "request": turn.request}
        parts = [(root, b"", "airline", asked, turn.reply)]
        parts += [(os.urandom(8), root, c.tool, c.arguments, c.result) for c in turn.calls]
        for span_id, parent, name, given, returned in parts:
            span = spans.add(trace_id=trace, span_id=span_id, parent_span_id=parent, name=name)
            span.start_time_unix_nano, span.end_time_unix_nano = now - 180_000_000, now
            for key, value in ("mlflow.spanInputs", given), ("mlflow.spanOutputs", returned):
                span.attributes.add(key=key).value.string_value = json.dumps(value)
        records.append(("/api/3.0/mlflow/traces", "application/json", _record(trace)))
    return [*records, ("/v1/traces", "application/x-protobuf", export.SerializeToString())]


def _record(trace: bytes) -> bytes:
    now = datetime.now(UTC).isoformat()
    source = {"source_type": "CODE", "source_id": "bench"}
    scored = {"source": source, "create_time": now, "last_update_time": now}
    info = {
        "trace_id": f"tr-{trace.hex()}",
        "trace_location": {
            "type": "MLFLOW_EXPERIMENT",
            "mlflow_experiment": {"experiment_id": _EXPERIMENT},
        },
        "request_time": now,
        "execution_duration": "0.9s",
        "state": "OK",
        "assessments": [
            {"assessment_name": name, "feedback": {"value": value}, **scored}
            for name, value in (("completed", 1.0), ("latency", 0.9))
        ],
    }
    return json.dumps({"trace": {"trace_info": info}}).encode()


def main(url: str, count: int) -> float:
    def send(batch: list[Request]) -> None:
        with requests.Session() as session:
            for path, kind, body in batch:
                headers = {"Content-Type": kind, "x-mlflow-experiment-id": _EXPERIMENT}
                response = session.post(url + path, body, headers=headers, timeout=300)
                assert response.ok, response.text

    made = list(turns(count))
    starts = range(0, count, _TRACES_PER_REQUEST)
    batches = [requests_for(made[start : start + _TRACES_PER_REQUEST]) for start in starts]
    started = time.monotonic()
    with ThreadPoolExecutor(_THREADS) as pool:
        list(pool.map(send, batches))
    return time.monotonic() - started


if __name__ == "__main__":
    print(main(sys.argv[1], int(sys.argv[2])))
