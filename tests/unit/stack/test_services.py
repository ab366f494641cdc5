import pytest

from trimtab.stack import files
from trimtab.stack.processes import Processes
from trimtab.stack.services import Launched, Services


@pytest.fixture
def services(tmp_path):
    return Services(tmp_path, Processes(tmp_path / "processes"))


def test_a_wipe_keeps_the_ports_and_forgets_what_was_allowed(services, tmp_path):
    ports = {"gateway": 20_001}
    files.save(tmp_path / "services.json", Launched(ports, ("shop",), ("/shop",), ("bot",), "abc"))

    services.forget()

    assert services.launched == Launched(ports)


def test_a_wipe_mends_a_damaged_record(services, tmp_path):
    (tmp_path / "services.json").write_text("{")

    services.forget()

    assert services.launched == Launched()
