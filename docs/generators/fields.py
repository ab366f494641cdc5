"""Writes structs as Markdown: each one's docstring, and a row for each of its fields."""

import inspect
import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence

import msgspec
from msgspec import inspect as types

from trimtab.schemas.meanings import meanings

Link = Callable[[types.StructType], str]

COLUMNS = ("Key", "Type (default)", "Meaning")

_WORDS = {
    types.AnyType: "any",
    types.BoolType: "boolean",
    types.DateTimeType: "timestamp",
    types.DateType: "date",
    types.FloatType: "number",
    types.IntType: "integer",
    types.StrType: "text",
    types.BytesType: "base64",
}


def inner(kind: types.Type) -> Iterator[tuple[str, types.StructType]]:
    """The structs that a value of this type may be or hold, each with the path to it."""
    match kind:
        case types.StructType():
            yield "", kind
        case types.Metadata():
            yield from inner(kind.type)
        case types.UnionType():
            yield from (found for member in kind.types for found in inner(member))
        case types.DictType():
            yield from ((f".NAME{path}", struct) for path, struct in inner(kind.value_type))
        case types.CollectionType():
            yield from inner(kind.item_type)


def describe(kind: types.Type, link: Link) -> str:
    match kind:
        case types.StructType():
            return link(kind)
        case types.Metadata(type=types.StrType(pattern=str()), extra_json_schema=schema):
            return _short((schema or {}).get("description", "text"))
        case types.Metadata():
            return describe(kind.type, link)
        case types.UnionType():
            members = (m for m in kind.types if not isinstance(m, types.NoneType))
            text = " or ".join(dict.fromkeys(describe(member, link) for member in members))
            return text.replace("number, 0 to 1 or percentage", "share")
        case types.LiteralType():
            return _one_of(kind.values)
        case types.EnumType():
            return _one_of(member.value for member in kind.cls)
        case types.DictType():
            return f"map of {describe(kind.value_type, link)}"
        case types.TupleType():
            return f"[{', '.join(describe(item, link) for item in kind.item_types)}]"
        case types.CollectionType():
            return f"list of {describe(kind.item_type, link)}"
    return _WORDS[type(kind)] + _range(kind)


def _one_of(values: Iterable[object]) -> str:
    *others, last = (f"`{value}`" for value in values)
    return f"{', '.join(others)} or {last}" if others else last


def _short(description: str) -> str:
    """Of "a name of up to 64 letters", the noun."""
    noun = re.match(r"an? (.+?) (?:of|such as) ", description)
    return noun[1] if noun else description


def _range(kind: types.Type) -> str:
    """Only bounds that someone might meet."""
    low, high = getattr(kind, "ge", None), getattr(kind, "le", None)
    return f", {low:,} to {high:,}" if low is not None and high and high < 10**9 else ""


def summary(struct: type) -> str:
    paragraphs = inspect.cleandoc(struct.__doc__ or "").split("\n\n")
    return "".join(f"{' '.join(text.split())}\n\n" for text in paragraphs if text)


def table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    first, *rest = (f"| {' | '.join(cells)} |\n" for cells in (head, *rows))
    return "".join([first, "|---" * len(head), "|\n", *rest])


def row(struct: type, field: types.Field, link: Link, key: str = "") -> list[str]:
    """A field's cells under `COLUMNS`. Its meaning is the docstring under it."""
    kind = ", ".join(filter(None, [describe(field.type, link), "required" * field.required]))
    if not field.required and default(field):
        kind += f" ({default(field)})"
    return [f"`{key or field.encode_name}`", kind, meanings(struct)[field.name]]


def default(field: types.Field) -> str:
    if field.required:
        return "required"
    value = field.default if field.default_factory is msgspec.NODEFAULT else field.default_factory()
    if isinstance(value, msgspec.Struct) or value in (None, "", (), {}, [], msgspec.UNSET):
        return ""
    text = json.dumps(msgspec.to_builtins(value)).replace('"', "")
    return f"`{text}`"
