import asyncpg
import pytest

from trimtab.ledger.engine import is_away, is_transient, open_ledger
from trimtab.settings import Settings, SettingsError


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://user:hunter2/x@127.0.0.1/db",
        "postgresql://user:hunter2#x@127.0.0.1/db",
        "postgresql://user:hunter2?x=1@127.0.0.1/db",
        "postgresql://user:x@hunter2@127.0.0.1/db",
        "postgresql://user:[hunter2]@127.0.0.1:port/db",
        "postgresql://user:hunter2@127.0.0.1/db?sslmode=strict",
        "mysql://user:hunter2@127.0.0.1/db",
    ],
)
async def test_a_url_that_cannot_be_read_is_refused_without_its_password(url):
    with pytest.raises(SettingsError) as raised:
        async with open_ledger(Settings(database=url)) as engine:
            await engine.connect()
    assert "hunter2" not in str(raised.value)


def test_what_the_driver_raises_in_a_failover_blames_no_event():
    assert is_transient(asyncpg.InternalClientError("cannot switch to state 15"))
    assert is_transient(asyncpg.TargetServerAttributeNotMatched("no host is read-write"))
    assert not is_transient(asyncpg.DataError("invalid input"))


@pytest.mark.parametrize(
    ("refusal", "away"),
    [
        (asyncpg.CannotConnectNowError, True),
        (asyncpg.TooManyConnectionsError, True),
        (ConnectionRefusedError, True),
        (asyncpg.InvalidPasswordError, False),
        (asyncpg.InvalidCatalogNameError, False),
    ],
)
async def test_a_server_that_is_starting_is_worth_waiting_for(refusal, away, monkeypatch):
    async def refuse(*_, **__):
        raise refusal("refused")

    monkeypatch.setattr(asyncpg, "connect", refuse)
    with pytest.raises(Exception, match="refused") as raised:
        async with open_ledger(Settings(database="postgresql://127.0.0.1/db")) as engine:
            await engine.connect()
    assert is_away(raised.value) == away


@pytest.mark.parametrize(
    ("error", "passes"),
    [
        (asyncpg.DeadlockDetectedError, True),
        (asyncpg.ReadOnlySQLTransactionError, True),
        (asyncpg.IdleInTransactionSessionTimeoutError, True),
        (asyncpg.DiskFullError, True),
        (asyncpg.QueryCanceledError, True),
        (asyncpg.InvalidCachedStatementError, True),
        (asyncpg.CardinalityViolationError, False),
        (asyncpg.UndefinedColumnError, False),
        (asyncpg.InsufficientPrivilegeError, True),
        (asyncpg.UndefinedTableError, True),
        (asyncpg.FeatureNotSupportedError, False),
        (asyncpg.RaiseError, False),
        (asyncpg.InternalServerError, False),
    ],
)
def test_only_an_error_that_can_pass_is_worth_another_try(error, passes):
    assert is_transient(error("failed")) == passes
