"""Building blocks for output. Users' text enters only through `text`, and stays text."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any

import msgspec
from rich.console import Console, Group, RenderableType
from rich.table import Table
from rich.text import Text

from trimtab.content.visible import visible

out = Console(highlight=False, markup=False, emoji=False)
err = Console(highlight=False, markup=False, emoji=False, stderr=True)
for _console in (out, err):
    if not _console.is_terminal:
        _console.width = max(_console.width, 160)


def text(value: Any, style: str = "", *, width: int | None = None) -> Text:
    """Users' text, safe to print. With a `width`, on one line and cut to it."""
    if isinstance(value, Text):
        return value
    if isinstance(value, datetime):
        plain = f"{value.astimezone():%Y-%m-%d %H:%M:%S}"
    elif isinstance(value, float):
        plain = f"{value:.4g}"
    elif value is None or isinstance(value, str):
        plain = value or ""
    else:
        plain = msgspec.json.encode(value).decode()
    if width:
        plain = " ".join(plain.split())
        plain = plain if len(plain) <= width else f"{plain[: width - 1]}…"
    return Text(visible(plain), style)


def progress(message: str) -> None:
    err.print(text(message, "dim"))


def table(columns: Sequence[str], rows: Iterable[Sequence[Any]], empty: str = "") -> RenderableType:
    built = Table(box=None, pad_edge=False, header_style="bold")
    for column in columns:
        built.add_column(column, overflow="fold", no_wrap=column == "id")
    for row in rows:
        built.add_row(*map(text, row))
    return built if built.row_count else text(empty, "dim")


def facts(*pairs: tuple[str, Any]) -> RenderableType:
    """Names beside their values. Those with no value are left out."""
    grid = Table.grid(padding=(0, 2))
    grid.add_column(style="bold", no_wrap=True)
    grid.add_column(overflow="fold")
    for name, value in pairs:
        if value not in (None, "", (), {}):
            grid.add_row(text(name), text(value))
    return grid


def sections(head: RenderableType, *titled: tuple[str, RenderableType | None]) -> RenderableType:
    parts = [head]
    for title, body in titled:
        if body is not None:
            parts += [Text(), text(title, "bold underline"), body]
    return Group(*parts)
