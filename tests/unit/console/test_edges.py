import csv
import io
from datetime import UTC, datetime, timedelta

import pytest
from aiohttp.test_utils import make_mocked_request
from hypothesis import given
from hypothesis import strategies as st
from msgspec import structs

from trimtab.console import export
from trimtab.console.authentication import Proxy
from trimtab.console.notifications.delivery import next_attempt
from trimtab.console.notifications.endpoints import endpoints
from trimtab.console.notifications.messages import notification
from trimtab.schemas.commands import Actor
from trimtab.schemas.decisions import Decision
from trimtab.schemas.evidence import Flag
from trimtab.schemas.proposals import Phase, Proposal
from trimtab.settings import Settings, SettingsError

NOW = datetime(2026, 1, 1, tzinfo=UTC)
PROPOSAL = Proposal(
    id="p/1",
    agent="a",
    strategy="s",
    version=2,
    parent=1,
    hash="",
    author="x",
    learned=True,
    summary="",
    rationale="",
    phase=Phase.WAITING,
    created_at=NOW,
    updated_at=NOW,
)
RISKY = structs.replace(PROPOSAL, holds=(Flag(code="escalation_high_risk", message=""),))


@given(st.lists(st.text('=+-@ \t\r\n",a\x00\x1b') | st.text(), min_size=1, max_size=4))
def test_no_exported_cell_is_a_formula_or_spills_into_another(cells):
    [row] = csv.reader(io.StringIO(export.table([cells]), newline=""))

    assert len(row) == len(cells)
    assert not any(cell.lstrip().startswith(tuple("=+-@")) or "\x1b" in cell for cell in row)


@pytest.mark.parametrize(
    ("kind", "proposal", "told"),
    [
        ("held", PROPOSAL, ("waiting", "/proposals/p%2F1")),
        ("held", RISKY, ("escalation", "/proposals/p%2F1")),
        ("held", structs.replace(PROPOSAL, phase=Phase.EVALUATING), None),
        ("escalated", None, ("escalation", "/agents/a")),
        ("drift_started", None, ("drift", "/agents/a")),
        ("proposed", PROPOSAL, None),
    ],
)
def test_news_has_its_type_and_links_to_its_page(kind, proposal, told):
    about = {"agent": "a", "proposal": proposal and proposal.id}
    decision = Decision(id="d", at=NOW, kind=kind, actor=Actor(name="x"), reason="", **about)

    news = notification(decision, proposal, "")

    assert (news and (news.type, news.url)) == told


def test_retries_slow_down_and_end_within_a_day():
    times = [NOW]
    while due := next_attempt(len(times), NOW, times[-1]):
        times.append(due)

    assert [(at - NOW).seconds for at in times[:4]] == [0, 1, 5, 21]
    assert timedelta(hours=23) <= times[-1] - NOW < timedelta(hours=24)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"webhooks": ("http://127.0.0.1/",)}, "webhook_secret"),
        ({"webhooks": ("http://127.0.0.1/",), "webhook_secret": "whsec_c2hvcnQ="}, "24 random"),
        ({"slack_webhooks": ("no scheme",)}, "item 1"),
        ({"sso_header": "X-User"}, "sso_proxies"),
        ({"sso_header": "X-User", "sso_proxies": ("proxy",)}, "does not appear"),
    ],
)
def test_an_unsafe_or_unreadable_setting_stops_the_console(settings, cause):
    chosen = Settings(**settings)

    with pytest.raises(SettingsError, match=cause):
        endpoints(chosen), Proxy.of(chosen)


@pytest.mark.parametrize(
    ("peer", "values", "name"),
    [
        ("192.0.2.7", ["Zoë"], "Zoë"),
        ("192.0.2.99", ["Zoë"], None),
        ("192.0.2.7", ["forged", "Zoë"], None),
        ("192.0.2.7", [" "], None),
    ],
)
def test_only_the_proxy_s_one_header_names_a_person(peer, values, name):
    proxy = Proxy.of(Settings(sso_header="X-User", sso_proxies=("192.0.2.0/28",)))
    headers = [("x-user", value) for value in values]
    request = make_mocked_request("GET", "/", headers).clone(remote=peer)

    assert proxy.names(request) == name
