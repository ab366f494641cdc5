"""Every metric, from the list in `trimtab.service.metrics`."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from prometheus_client import Counter, Gauge, Histogram

from docs.generators import fields
from trimtab.service import metrics
from trimtab.service.snapshot_metrics import SnapshotMetric


class Declared(NamedTuple):
    name: str
    kind: str
    labels: Sequence[str]
    aggregate: str
    meaning: str


def declared() -> Iterator[Declared]:
    for value in vars(metrics).values():
        if isinstance(value, SnapshotMetric):
            yield Declared(value.name, value.kind, value.labels, "max", value.documentation)
        elif isinstance(value, Counter | Gauge | Histogram):
            [family] = value.describe()
            name = f"{family.name}_total" if family.type == "counter" else family.name
            yield Declared(name, family.type, value._labelnames, "sum", family.documentation)


def render() -> str:
    parts = []
    for aggregate, title in ("sum", "Counted by each process"), ("max", "Read from shared state"):
        rows = (
            [f"`{m.name}{{{','.join(m.labels)}}}`".replace("{}", ""), m.kind, m.meaning]
            for m in declared()
            if m.aggregate == aggregate
        )
        parts += [f"## {title}\n", fields.table(["Metric", "Type", "Meaning"], rows)]
    return "\n".join(parts)
