"""Writes structs as Markdown: each one's docstring, and a row for each of its fields."""

import inspect
import json
import re
from collections.abc import Callable, Iterator

import msgspec
from msgspec import inspect as types

from trimtab.schemas.meanings import meanings

Link = Callable[[types.StructType], str]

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
            return " or ".join(dict.fromkeys(describe(member, link) for member in members))
        case types.LiteralType():
            return " or ".join(f"`{value}`" for value in kind.values)
        case types.EnumType():
            return " or ".join(f"`{member.value}`" for member in kind.cls)
        case types.DictType():
            return f"map of {describe(kind.value_type, link)}"
        case types.TupleType():
            return f"[{', '.join(describe(item, link) for item in kind.item_types)}]"
        case types.CollectionType():
            return f"list of {describe(kind.item_type, link)}"
    return _WORDS[type(kind)] + _range(kind)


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


def table(struct: type, fields: list[types.Field], link: Link) -> str:
    """A field's meaning is the docstring under it. With none at all, there is no such column."""
    meant = meanings(struct)
    explained = any(field.name in meant for field in fields)
    rows = [
        ["Field", "Type", "Default", "Meaning"],
        *(
            [f"`{f.encode_name}`", describe(f.type, link), _default(f), meant.get(f.name, "")]
            for f in fields
        ),
    ]
    head, *lines = (f"| {' | '.join(row if explained else row[:3])} |\n" for row in rows)
    return "".join([head, "|---" * (3 + explained), "|\n", *lines]) if lines else ""


def _default(field: types.Field) -> str:
    if field.required:
        return "required"
    value = field.default if field.default_factory is msgspec.NODEFAULT else field.default_factory()
    if isinstance(value, msgspec.Struct) or value in (None, "", (), {}, [], msgspec.UNSET):
        return ""
    text = json.dumps(msgspec.to_builtins(value)).replace('"', "")
    return f"`{text}`"
