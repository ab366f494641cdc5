"""Pages of rows, by a cursor that stays valid while rows are added."""

import base64
from collections.abc import Sequence
from typing import Any, Generic, TypeVar

import msgspec
from sqlalchemy import Column, Row, Select, tuple_
from sqlalchemy.ext.asyncio import AsyncConnection

T = TypeVar("T")


class CursorError(ValueError):
    def __init__(self) -> None:
        super().__init__("The cursor is not one that this list gave. Start again without it.")


class Page(msgspec.Struct, Generic[T], frozen=True):
    """One page of a list.

    Pass `next` as `cursor` for more. Only a page with no `next` is the last, however short.
    """

    items: list[T]
    next: str | None = None


def to_cursor(position: Sequence[Any]) -> str:
    return base64.urlsafe_b64encode(msgspec.json.encode(position)).decode().rstrip("=")


def from_cursor(cursor: str, order: Sequence[Column[Any]]) -> tuple[Any, ...]:
    try:
        values = msgspec.json.decode(base64.urlsafe_b64decode(f"{cursor}=="), type=list)
        return tuple(
            msgspec.convert(value, column.type.python_type)
            for value, column in zip(values, order, strict=True)
        )
    except (ValueError, RecursionError):
        raise CursorError from None


async def page(
    connection: AsyncConnection,
    query: Select[Any],
    order: Sequence[Column[Any]],
    cursor: str | None,
    limit: int | None,
    *,
    rising: bool = False,
) -> Page[Row[Any]]:
    """One page of a query's rows. `order` must be unique, and among the query's columns."""
    if cursor:
        position = from_cursor(cursor, order)
        query = query.where(tuple_(*order) > position if rising else tuple_(*order) < position)
    query = query.order_by(*(column if rising else column.desc() for column in order))
    rows = list(await connection.execute(query.limit(limit and limit + 1)))
    if limit is None or len(rows) <= limit:
        return Page(rows)
    return Page(rows[:limit], to_cursor([rows[limit - 1]._mapping[column] for column in order]))
