"""What Prometheus would read from a service."""

from prometheus_client.parser import text_string_to_metric_families


def total(rig, service, metric):
    families = text_string_to_metric_families(rig.fleet.get(service, "/metrics")[1])
    return sum(s.value for family in families for s in family.samples if s.name == metric)
