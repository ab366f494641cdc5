"""Metrics that are read from the ledger or the broker, and not counted in a process."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

from prometheus_client import REGISTRY
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

Values = Mapping[tuple[str, ...], float]
"""A value for each combination of labels."""


class SnapshotMetric(Collector):
    """A metric whose values are replaced together, so a series goes when its subject does."""

    def __init__(
        self,
        name: str,
        documentation: str,
        labels: Sequence[str] = (),
        kind: Literal["gauge", "counter"] = "gauge",
    ) -> None:
        self.name = name
        self.documentation = documentation
        self.labels = tuple(labels)
        self.kind = kind
        self._values: Values = {}
        REGISTRY.register(self)

    def replace(self, values: Values) -> None:
        self._values = values

    def collect(self) -> Iterator[Metric]:
        family = GaugeMetricFamily if self.kind == "gauge" else CounterMetricFamily
        metric = family(self.name, self.documentation, labels=self.labels)
        for labels, value in self._values.items():
            metric.add_metric(labels, value)
        yield metric


Snapshot = dict[SnapshotMetric, Values]
