import os
import re

import kubernetes_validate
import pytest
import yaml

from tests.support import programs
from tests.support.commands import trimtab
from tests.support.loop import ROOT
from tests.support.prometheus import DEPLOY
from trimtab.settings import Settings
from trimtab.settings.sources import as_variables, load_settings

SERVICES = [path.parents[2].name for path in ROOT.glob("services/*/trimtab/*/service.py")]
PASSWORDS = {"POSTGRES_PASSWORD": "p@ss/word", "GRAFANA_PASSWORD": "another"}


@pytest.fixture(scope="module")
def compose():
    environ = {"HOME": os.environ["TRIMTAB_HOME"], **PASSWORDS}
    text = programs.run("docker-compose", "--file", DEPLOY / "compose.yaml", "config", env=environ)
    return yaml.safe_load(text)["services"]


@pytest.fixture(scope="module")
def objects():
    return list(yaml.safe_load_all(programs.run("kustomize", "build", DEPLOY / "kubernetes")))


def of_kind(objects, *kinds):
    return {each["metadata"]["name"]: each for each in objects if each["kind"] in kinds}


def check_settings(variables):
    """A variable that names no setting would be ignored in silence."""
    ours = {name: value for name, value in variables.items() if name.startswith("TRIMTAB_")}
    assert ours.keys() <= {f"TRIMTAB_{name.upper()}" for name in Settings.__struct_fields__}
    assert "TRIMTAB_KAFKA" in as_variables(load_settings(environ=ours))


def test_compose_runs_every_service_with_commands_and_settings_that_exist(compose):
    ours = {name: service for name, service in compose.items() if "build" in service}

    assert ours.keys() == {*SERVICES, "migrate"}
    for name, service in ours.items():
        assert service["command"][-1] == name
        assert trimtab(*service["command"], "--help").exit_code == 0
        check_settings(service["environment"])
    assert not any("DATABASE" in name for name in ours["executor"]["environment"])


def test_compose_listens_only_on_loopback_and_mounts_only_what_exists(compose):
    published = {port["host_ip"] for each in compose.values() for port in each.get("ports", ())}
    assert published == {"127.0.0.1"}
    for service in compose.values():
        mounts = [volume for volume in service.get("volumes", ()) if volume["type"] == "bind"]
        assert all((DEPLOY / mount["source"]).exists() for mount in mounts)


def test_prometheus_scrapes_every_service():
    [job] = yaml.safe_load((DEPLOY / "prometheus/prometheus.yaml").read_text())["scrape_configs"]

    assert set(job["dns_sd_configs"][0]["names"]) == set(SERVICES)


def test_kubernetes_objects_match_the_schemas_of_its_api(objects):
    for each in objects:
        if each["kind"] not in ("ScaledObject", "PodMonitor"):
            kubernetes_validate.validate(each, "1.34", strict=True)
    [settings] = of_kind(objects, "ConfigMap").values()
    check_settings(settings["data"])


def test_every_pod_is_confined_and_every_service_is_probed(objects):
    workloads = of_kind(objects, "Deployment", "Job")

    assert workloads.keys() == {f"trimtab-{name}" for name in (*SERVICES, "migration")}
    for workload in workloads.values():
        pod = workload["spec"]["template"]["spec"]
        [container] = pod["containers"]
        assert pod["securityContext"]["runAsNonRoot"]
        assert container["securityContext"]["readOnlyRootFilesystem"]
        assert container["resources"].keys() == {"requests", "limits"}
        assert ("readinessProbe" in container) == (workload["kind"] == "Deployment")


def test_a_scaled_deployment_leaves_its_replicas_to_the_scaler(objects):
    scaled = {
        s["spec"]["scaleTargetRef"]["name"] for s in of_kind(objects, "ScaledObject").values()
    }
    deployments = of_kind(objects, "Deployment")

    assert scaled == {name for name, each in deployments.items() if "replicas" not in each["spec"]}


def test_the_image_copies_what_exists_and_does_not_run_as_root():
    dockerfile = (DEPLOY / "Dockerfile").read_text()
    allowed = (DEPLOY / "Dockerfile.dockerignore").read_text().split()
    copied = " ".join(re.findall(r"^COPY (?!--from)(.+) \S+$", dockerfile, re.MULTILINE)).split()

    assert copied
    assert all((ROOT / path).exists() and f"!{path}" in allowed for path in copied)
    assert int(re.findall(r"^USER (\d+)$", dockerfile, re.MULTILINE)[-1]) > 0
