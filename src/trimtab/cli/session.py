"""What every command shares: its settings, its connections, and how it succeeds or fails."""

import asyncio
import contextlib
import functools
import getpass
import inspect
import logging
import signal
import sys
from collections.abc import AsyncIterator, Callable, Iterator
from dataclasses import dataclass, field
from typing import Annotated, Any, NoReturn

import asyncpg
import msgspec
import typer
from aiokafka.errors import (
    GroupAuthorizationFailedError,
    KafkaError,
    TopicAuthorizationFailedError,
)
from rich.console import RenderableType
from sqlalchemy.exc import DBAPIError

from trimtab.agentfile import DefinitionError
from trimtab.auth.grants import Grant
from trimtab.bus.publisher import Publisher, open_publisher
from trimtab.cli import terminal
from trimtab.datasets import DataError
from trimtab.errors import OperationError
from trimtab.ledger.engine import open_ledger
from trimtab.operations.local import LocalOperations
from trimtab.operations.operation import Client, Operation, P, T
from trimtab.operations.remote import open_remote
from trimtab.settings import Settings, SettingsError, load_settings
from trimtab.stack.errors import StackError


@dataclass
class Invocation:
    """The options that may come before the command's name."""

    flags: dict[str, Any] = field(default_factory=dict)
    timeout: float | None = None
    as_json: bool = False


invocation = Invocation()


def _note_json(given: bool) -> None:
    invocation.as_json |= given


Json = Annotated[
    bool, typer.Option("--json", callback=_note_json, help="Print the result as JSON.")
]


def command(app: typer.Typer, name: str | None = None) -> Callable[[Callable[..., Any]], None]:
    """Register a function, sync or async, as a command that takes `--json`."""

    def register(function: Callable[..., Any]) -> None:
        @functools.wraps(function)
        def run(_json: bool, **arguments: Any) -> None:
            with _explained():
                if inspect.iscoroutine(result := function(**arguments)):
                    # Its errors are raised as well.
                    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)
                    asyncio.run(result)

        signature = inspect.signature(function)
        option = inspect.Parameter(
            "_json", inspect.Parameter.KEYWORD_ONLY, default=False, annotation=Json
        )
        run.__dict__["__signature__"] = signature.replace(
            parameters=[*signature.parameters.values(), option]
        )
        run.__annotations__ = {**function.__annotations__, "_json": Json}
        app.command(name)(run)

    return register


def settings() -> Settings:
    return load_settings(**invocation.flags)


def finish(result: T, render: Callable[[T], RenderableType], *, ok: bool = True) -> None:
    """Print the result, as JSON or for a person, and exit with 1 unless it is `ok`."""
    if invocation.as_json:
        sys.stdout.buffer.write(msgspec.json.format(msgspec.json.encode(result), indent=2) + b"\n")
        sys.stdout.flush()
    else:
        terminal.out.print(render(result))
    if not ok:
        raise typer.Exit(1)


def fail(message: str) -> NoReturn:
    terminal.err.print(terminal.text(message, "red"), soft_wrap=True)
    if invocation.as_json:
        finish({"ok": False, "error": message}, str)
    raise typer.Exit(1)


def stop_on_sigterm() -> None:
    """Let a kill or a closed terminal run the same clean-up as Ctrl-C."""
    # A shell starts its background jobs with SIGINT ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for signum in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(signum, lambda *_: signal.raise_signal(signal.SIGINT))


@contextlib.asynccontextmanager
async def client(timeout: float = 60) -> AsyncIterator[Client]:
    """The operations' client: through the console if a token is set, or else direct."""
    chosen = settings()
    wait = timeout if invocation.timeout is None else invocation.timeout
    if chosen.token:
        async with open_remote(chosen, wait) as remote:
            yield remote
        return
    async with open_ledger(chosen) as engine, contextlib.AsyncExitStack() as opened:

        async def publisher() -> Publisher:  # On demand, so that reading needs no Kafka.
            return await opened.enter_async_context(open_publisher(chosen, "cli"))

        yield LocalOperations(engine, publisher, Grant(name=actor(chosen), role="admin"), wait)


async def call(operation: Operation[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
    async with client() as opened:
        return await opened.call(operation, *args, **kwargs)


def actor(chosen: Settings) -> str:
    try:
        return chosen.actor or getpass.getuser()
    except (KeyError, OSError):
        return "unknown"


@contextlib.contextmanager
def _explained() -> Iterator[None]:
    hint = "Is it running? See `trimtab status`, and start a local one with `trimtab up`."
    try:
        yield
    except (OperationError, DataError, DefinitionError, SettingsError, StackError) as error:
        fail(str(error))
    except (GroupAuthorizationFailedError, TopicAuthorizationFailedError) as error:
        fail(f"Kafka's ACLs refuse this: {error}. `trimtab topics` prints what each role needs.")
    except KafkaError as error:
        fail(f"Cannot use Kafka: {error}. {hint}")
    except (DBAPIError, asyncpg.PostgresError) as error:
        cause = getattr(error, "orig", error)
        if getattr(cause, "sqlstate", None) == asyncpg.UndefinedTableError.sqlstate:
            fail("The database has no ledger yet. Start the services, which create it.")
        fail(f"Cannot use the database: {cause}.")
    except BrokenPipeError:
        raise
    except OSError as error:
        fail(str(error) if error.filename else f"Cannot reach the database: {error}. {hint}")
