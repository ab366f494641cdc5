"""The public Python names, and the breaking changes between two lists of them.

A name stands for a signature such as `def (self, a, *, b=...)`, or for `attribute`.
"""

import ast
import dataclasses
import dis
import inspect
import typing
from functools import cached_property

import msgspec

_SPECIAL = {"__call__", "__enter__", "__exit__", "__aenter__", "__aexit__", "__iter__"}
_ATTRIBUTE = "attribute"


def describe(modules, made_by_trimtab=()):
    found = _public(modules, made_by_trimtab)
    return {name: _signature(each) if callable(each) else each for name, each in found.items()}


def functions(modules, made_by_trimtab=()):
    found = _public(modules, made_by_trimtab)
    return {name: each for name, each in found.items() if callable(each)}


def _public(modules, made_by_trimtab):
    """What the modules export, and the members of the types that those take and return.

    A class in `made_by_trimtab` has no public constructor.
    """
    names, seen, reached = {}, set(), []
    for module in modules:
        for name in module.__all__:
            value, path = getattr(module, name), f"{module.__name__}.{name}"
            if not inspect.isclass(value):
                names[path] = value if inspect.isfunction(value) else _ATTRIBUTE
                continue
            members = _members(value)
            if value in made_by_trimtab:
                del members["__init__"]
            names |= _described(path, value, members, reached)
            seen.add(value)
    while reached:
        if (value := reached.pop()) not in seen:
            names |= _described_where_reached(value, reached)
            seen.add(value)
    return dict(sorted(names.items()))


def _described_where_reached(kind, reached):
    """Only a schema can be imported by its path, and of a schema only the fields are public."""
    members = _members(kind)
    if issubclass(kind, msgspec.Struct):
        members = dict.fromkeys(kind.__struct_fields__)
    members.pop("__init__", None)
    is_schema = kind.__module__.startswith("trimtab.schemas.") and kind.__name__[0] != "_"
    path = f"{kind.__module__}.{kind.__name__}" if is_schema else kind.__name__
    return _described(path, kind, members, reached)


def _described(path, kind, members, reached):
    hints = [hint for name, hint in typing.get_type_hints(kind).items() if name in members]
    names = {path: "class"}
    for name, member in members.items():
        is_attribute = member is None or isinstance(member, property | cached_property)
        names[f"{path}.{name}"] = _ATTRIBUTE if is_attribute else member
        function = getattr(member, "fget", None) or getattr(member, "func", member)
        if inspect.isfunction(function) or inspect.ismethod(function):
            hints += function.__annotations__.values()
    reached += (found for hint in hints for found in _own_classes(hint))
    return names


def _members(kind):
    """Each public method and property by name, and None for each attribute."""
    members = {}
    for base in reversed([base for base in kind.__mro__ if _is_own(base)]):
        for name in vars(base):
            if name in _SPECIAL or name[0] != "_":
                member = getattr(kind, name)
                has_code = callable(member) or isinstance(member, property | cached_property)
                members[name] = member if has_code else None
        members |= dict.fromkeys(name for name in _attributes(base) if name[0] != "_")
    if issubclass(kind, msgspec.Struct) or dataclasses.is_dataclass(kind):
        members["__init__"] = kind
    elif "__init__" in vars(kind) and typing.Protocol not in kind.__bases__:
        members["__init__"] = kind.__init__
    return members


def _attributes(kind):
    """Those that it declares, and those that its constructor sets."""
    yield from inspect.get_annotations(kind)
    if inspect.isfunction(constructor := vars(kind).get("__init__")):
        yield from (i.argval for i in dis.get_instructions(constructor) if i.opname == "STORE_ATTR")


def _own_classes(hint):
    if inspect.isclass(hint) and _is_own(hint):
        yield hint
    for argument in typing.get_args(hint):
        yield from _own_classes(argument)


def _is_own(kind):
    return kind.__module__.startswith(("trimtab.", "tests."))


def _signature(function):
    parameters = [
        p.replace(annotation=p.empty, default=p.empty if p.default is p.empty else ...)
        for p in inspect.signature(function).parameters.values()
    ]
    written = str(inspect.Signature(parameters)).replace("=Ellipsis", "=...")
    return f"{'async def' if inspect.iscoroutinefunction(function) else 'def'} {written}"


def breaks(old, new):
    found = []
    for name, before in old.items():
        after = new.get(name)
        if after is None:
            found.append(f"{name} is gone")
        elif before != after and not _takes_every_call(before, after):
            found.append(f"{name} was `{before}`, and is `{after}`")
    return found


def _takes_every_call(before, after):
    if before.partition("(")[0] != after.partition("(")[0]:
        return False
    old, new = _Parameters.of(before), _Parameters.of(after)
    return (
        len(new.by_position) >= len(old.by_position)
        and all(a in (b, None) for a, b in zip(old.by_position, new.by_position, strict=False))
        and old.by_keyword <= new.by_keyword
        and all(ways & set().union(*old.required) for ways in new.required)
    )


class _Parameters(typing.NamedTuple):
    by_position: list[str | None]  # None where a caller cannot use the name.
    by_keyword: set[str]  # With `*` and `**` for those that collect the rest.
    required: list[set[str | int]]  # For each, its name and its position.

    @classmethod
    def of(cls, signature):
        given = ast.parse(signature.replace("(", "f(", 1) + ": ...").body[0].args
        by_position = [None] * len(given.posonlyargs) + [each.arg for each in given.args]
        by_keyword = {each.arg for each in (*given.args, *given.kwonlyargs)}
        by_keyword |= {mark for mark, rest in (("*", given.vararg), ("**", given.kwarg)) if rest}
        needed = by_position[: len(by_position) - len(given.defaults)]
        required = [{place, name} - {None} for place, name in enumerate(needed)]
        defaults = zip(given.kwonlyargs, given.kw_defaults, strict=True)
        required += ({each.arg} for each, default in defaults if default is None)
        return cls(by_position, by_keyword, required)
