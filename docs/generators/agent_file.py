"""The keys of the agent file, from `trimtab.schemas.definition.Definition`."""

from collections.abc import Iterator

from msgspec import inspect as types

from docs.generators import fields
from trimtab.schemas.definition import Definition
from trimtab.schemas.meanings import meanings

_SECTIONS = {
    field.encode_name: (path, [struct for _, struct in found])
    for field in types.type_info(Definition).fields
    if (found := list(fields.inner(field.type)))
    for path in [field.encode_name + found[0][0]]
}
_EARLIER_FORMS = {"claude"}
"""Sections that the written part of the page describes, in terms of their successors."""


def _section_of(struct: types.StructType) -> str | None:
    """The top-level key whose table lists this struct's keys, if it has one."""
    return next((key for key, (_, structs) in _SECTIONS.items() if struct in structs), None)


def _link(struct: types.StructType) -> str:
    section = _section_of(struct)
    return f"[keys](#{section})" if section and section not in _EARLIER_FORMS else "keys"


def _rows(struct: types.StructType, prefix: str = "") -> Iterator[list[str]]:
    """A row for each key. The keys of a nested section follow it, under their dotted paths."""
    for field in struct.fields:
        key = prefix + field.encode_name
        nested = [(path, s) for path, s in fields.inner(field.type) if not _section_of(s)]
        yield fields.row(struct.cls, field, _link, key)
        for path, inner in nested:
            yield from _rows(inner, f"{key}{path}.")


def _table(struct: types.StructType) -> str:
    return fields.table(fields.COLUMNS, _rows(struct))


def _tagged(members: list[types.StructType]) -> str:
    """The keys that all members share, then each member, then its keys, each explained once."""
    ours = [cls for cls in members[0].cls.__mro__ if cls.__module__.startswith("trimtab.")]
    base = types.type_info(ours[-1])
    shared = {field.name for field in base.fields}
    kinds, explained = [], set()
    for member in members:
        own = [field for field in member.fields if field not in base.fields]
        keys = ", ".join(f"`{f.encode_name}`{_in_brackets(fields.default(f))}" for f in own)
        kinds.append([f"`{member.tag}`", " ".join(fields.summary(member.cls).split()), keys])
        for field in (field for field in own if field.name not in shared):
            row = (
                f"`{field.encode_name}`",
                fields.describe(field.type, _link),
                meanings(member.cls)[field.name],
            )
            explained.add(row)
    return "\n".join(
        [
            f"Each has a `{members[0].tag_field}`, and may have these keys.\n",
            _table(base),
            fields.table([f"`{members[0].tag_field}`", "Score", "Own keys (default)"], kinds),
            fields.table(["Own key", "Type", "Meaning"], sorted(explained)),
        ]
    )


def _in_brackets(text: str) -> str:
    return f" ({text})" if text else ""


def render() -> str:
    parts = ["## Top-level keys\n", _table(types.type_info(Definition))]
    for key, (path, structs) in _SECTIONS.items():
        if key not in _EARLIER_FORMS:
            where = f"Under `{path}`.\n\n" if path != key else ""
            keys = _tagged(structs) if structs[0].tag else _table(*structs)
            parts += [f"## {key}\n", where + keys]
    return "\n".join(parts)
