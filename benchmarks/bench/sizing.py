"""Prints the manual's table of sizing, projected from benchmarks/results.json."""

import json
import sys
from collections.abc import Iterator
from math import ceil
from statistics import median
from typing import Any

from benchmarks.bench.results import FILE

_BUSY = 0.5  # The rest is for catching up after an outage.
_DAY = 86_400
_CASES = (1_000, False), (100_000, False), (100_000, True)


def needs(details: dict[str, Any], rate: int, sampled: bool) -> Iterator[tuple[str, str]]:
    def per_second(key: str) -> float:
        if compared := details.get(f"sampled_{key}"):
            return rate * median(compared["ours" if sampled else "reference"])
        return rate * median(details[key]["ours"])

    def cores(name: str) -> int:
        return ceil(per_second(f"cpu_{name}") / 1e6 / _BUSY)

    yield "Scorers, a core each", str(cores("scorer"))
    yield "Learners, a core each", str(cores("learner"))
    yield "`partitions`", str(max(4, 2 * cores("scorer")))
    yield "Kafka: written, before replication", f"{per_second('published') / 1e6:,.1f} MB/s"
    yield "Kafka: a day, with three replicas", f"{3 * _DAY * per_second('published') / 1e12:.1f} TB"
    yield "PostgreSQL: cores", str(cores("postgres"))
    yield "PostgreSQL: write-ahead log", f"{per_second('logged') / 1e6:,.1f} MB/s"
    yield "PostgreSQL: a day", f"{_DAY * per_second('stored') / 1e12:,.2f} TB"
    yield "PostgreSQL: 30 days", f"{30 * _DAY * per_second('stored') / 1e12:,.1f} TB"


def table(details: dict[str, Any]) -> str:
    heads = [f"{rate:,} runs/s{', 10% of traces' * sampled}" for rate, sampled in _CASES]
    columns = [dict(needs(details, *case)) for case in _CASES]
    rows = [["Projected", *heads], ["---"] * (len(heads) + 1)]
    rows += [[name, *(column[name] for column in columns)] for name in columns[0]]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


if __name__ == "__main__":
    measured = json.loads(FILE.read_text())["details"] if FILE.exists() else {}
    if "sampled_logged" not in measured:
        sys.exit(f"{FILE} has no costs yet. Run `make bench ARGS=pipeline` first.")
    print(table(measured))
