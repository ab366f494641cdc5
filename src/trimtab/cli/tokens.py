"""Commands on tokens."""

from datetime import UTC, datetime
from typing import Annotated

import typer
from rich.console import RenderableType

from trimtab.auth.grants import Role
from trimtab.auth.tokens import Issued, Token
from trimtab.cli import session, terminal
from trimtab.cli.session import command, finish
from trimtab.operations.catalog import tokens
from trimtab.operations.operation import collect

app = typer.Typer()
tokens_app = typer.Typer(
    help="Give and take access to the console and the gateway.", no_args_is_help=True
)
app.add_typer(tokens_app, name="tokens")


@command(tokens_app)
async def create(
    name: Annotated[str, typer.Argument(help="Whose it is. The audit log shows this name.")],
    role: Annotated[Role, typer.Option(help="What it may do.")] = "viewer",
    agent: Annotated[list[str] | None, typer.Option(help="Only this agent. Repeatable.")] = None,
    tenant: Annotated[
        list[str] | None, typer.Option(help='Only this tenant; "" is what is shared. Repeatable.')
    ] = None,
    expires: Annotated[str | None, typer.Option(help="Its lifetime, such as 90d.")] = None,
) -> None:
    """Issue a token. Its secret is shown once."""
    given = {"name": name, "role": role, "agents": agent or (), "tenants": tenant or ()}
    arguments = tokens.create_token.parse(given | {"expires": expires})
    finish(await session.call(tokens.create_token, **arguments), _render_issued)


@command(tokens_app, "list")
async def list_tokens() -> None:
    """List tokens, newest first."""
    async with session.client() as client:
        finish(await collect(client, tokens.list_tokens), _render_tokens)


@command(tokens_app)
async def revoke(token: Annotated[str, typer.Argument(help="The token's id.")]) -> None:
    """Revoke a token, and sign out the browsers that use it."""
    finish(await session.call(tokens.revoke_token, token=token), lambda t: _render_tokens([t]))


def _render_issued(issued: Issued) -> RenderableType:
    terminal.progress(f"Token {issued.token.id}, for {issued.token.name}. It is shown only now.")
    return terminal.text(issued.secret)


def _render_tokens(found: list[Token]) -> RenderableType:
    return terminal.table(
        ("id", "name", "role", "agents", "tenants", "expires", "state"),
        (
            (
                token.id,
                token.name,
                token.role,
                token.scope.agents or "all",
                token.scope.tenants or "all",
                token.expires_at or "never",
                _state(token),
            )
            for token in found
        ),
        "No tokens yet.",
    )


def _state(token: Token) -> str:
    if token.revoked_at:
        return "revoked"
    return "expired" if token.expires_at and token.expires_at <= datetime.now(UTC) else "valid"
