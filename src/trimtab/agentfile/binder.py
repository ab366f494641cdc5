"""Builds typed values from YAML nodes.

The declared type decides what a scalar means, so `no` and `1.10` stay text where text is meant,
and every error has its line.
"""

from typing import Annotated, Any

import msgspec
from msgspec import inspect as types
from yaml import MappingNode, Node, ScalarNode, SequenceNode

from trimtab.content.problems import did_you_mean
from trimtab.files.yaml_nodes import NodeError, entries, is_null, line_of, plain
from trimtab.kinds import KINDS
from trimtab.schemas.definition import Strategy

KeyPath = tuple[str, ...]
_SWITCHES = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_MAPPINGS = types.StructType, types.DictType
_SEQUENCES = types.ListType, types.VarTupleType, types.TupleType


def bind(node: Node, wanted: types.Type, path: KeyPath = ()) -> Any:
    """The node as plain data that converts to the wanted type."""
    options = _options(wanted)
    if any(isinstance(option, types.AnyType) for option in options):
        return plain(node)
    if isinstance(node, MappingNode) or is_null(node):
        if shapes := [option for option in options if isinstance(option, _MAPPINGS)]:
            return _mapping(node, shapes, path)
    elif isinstance(node, SequenceNode):
        for option in options:
            if isinstance(option, _SEQUENCES):
                return _sequence(node, option, path)
    else:
        for option in sorted(options, key=lambda option: isinstance(option, types.StrType)):
            if (value := _scalar(node.value, option)) is not None:
                return value
    raise _error(node, path, f"must be {_expectation(wanted)}{_found(node)}")


def _mapping(node: Node, shapes: list[types.StructType | types.DictType], path: KeyPath) -> Any:
    given = entries(node) if isinstance(node, MappingNode) else {}
    shape = shapes[0]
    if isinstance(shape, types.DictType):
        return {
            bind(key, shape.key_type, (*path, name)): bind(value, shape.value_type, (*path, name))
            for name, (key, value) in given.items()
        }
    bound: dict[str, Any] = {}
    if shape.tag_field:
        tags = {str(s.tag): s for s in shapes if isinstance(s, types.StructType)}
        if shape.tag_field not in given:
            raise _error(node, path, f'needs "{shape.tag_field}": one of {", ".join(tags)}.')
        tag_node = given.pop(shape.tag_field)[1]
        tag = bind(tag_node, types.LiteralType(tuple(tags)), (*path, shape.tag_field))
        bound[shape.tag_field], shape = tag, tags[tag]
    fields = {field.encode_name: field for field in shape.fields}
    for name, (key, value) in given.items():
        if name not in fields:
            advice = did_you_mean(name, fields) or f" It takes: {', '.join(fields)}."
            raise _error(key, path, f'has no key "{name}".{advice}', code="unknown_key")
        if not is_null(value):
            bound[name] = bind(value, fields[name].type, (*path, name))
    for name, field in fields.items():
        if field.required and name not in bound:
            raise _error(node, path, f'needs "{name}".', code="missing_key")
    if shape.cls is Strategy:  # The type of its content depends on its kind.
        kind = KINDS[bound["kind"]]
        is_text = kind.is_text and not isinstance(bound["content"], list)
        if kind.content_type is not Any and not is_text:
            wanted = types.type_info(kind.content_type)
            bound["content"] = bind(given["content"][1], wanted, (*path, "content"))
    return bound


def _sequence(
    node: Node, shape: types.ListType | types.VarTupleType | types.TupleType, path: KeyPath
) -> list[Any]:
    if isinstance(shape, types.TupleType):
        if len(node.value) != len(shape.item_types):
            raise _error(node, path, f"must be a list of {len(shape.item_types)} values.")
        return [bind(*pair, path) for pair in zip(node.value, shape.item_types, strict=True)]
    if len(node.value) < (shape.min_length or 0):
        raise _error(node, path, "must not be empty.")
    return [bind(item, shape.item_type, path) for item in node.value]


def _scalar(text: str, option: types.Type) -> Any:
    """The text as the option's type, or None if it is not one."""
    if isinstance(option, types.BoolType):
        return _SWITCHES.get(text.lower())
    if isinstance(option, types.LiteralType):
        return text if text in option.values else None
    if isinstance(option, types.StrType):
        limits = msgspec.Meta(
            pattern=option.pattern, min_length=option.min_length, max_length=option.max_length
        )
        return _converted(text.strip() if option.pattern else text, str, limits)
    if isinstance(option, types.IntType | types.FloatType):
        number = int if isinstance(option, types.IntType) else float
        least, most = (-1e300 if option.ge is None else option.ge), option.le or 1e300
        value = _converted(text.replace("_", ""), number, msgspec.Meta())
        return value if value is not None and least <= value <= most else None
    return None


def _converted(text: str, base: type, limits: msgspec.Meta) -> Any:
    try:
        return msgspec.convert(text, Annotated[base, limits], strict=False)
    except msgspec.ValidationError:
        return None


def _options(wanted: types.Type) -> list[types.Type]:
    if isinstance(wanted, types.Metadata):
        return _options(wanted.type)
    if isinstance(wanted, types.UnionType):
        return [option for member in wanted.types for option in _options(member)]
    return [wanted]


def _expectation(wanted: types.Type) -> str:
    match wanted:
        case types.Metadata():
            return (wanted.extra_json_schema or {}).get("description") or _expectation(wanted.type)
        case types.UnionType():
            members = (t for t in wanted.types if not isinstance(t, types.NoneType))
            return " or ".join(dict.fromkeys(map(_expectation, members)))
        case types.LiteralType():
            return " or ".join(map(str, wanted.values))
        case types.BoolType():
            return "true or false"
        case types.IntType() | types.FloatType():
            span = "" if wanted.le is None else f" from {wanted.ge:,} to {wanted.le:,}"
            return ("a whole number" if isinstance(wanted, types.IntType) else "a number") + span
        case types.StrType():
            return "text"
        case types.ListType() | types.VarTupleType() | types.TupleType():
            return "a list, such as [a, b]"
    return "a mapping of keys to values"


def _found(node: Node) -> str:
    if isinstance(node, ScalarNode):
        return f', not "{node.value[:60]}".' if node.value else ", not empty."
    if isinstance(node, MappingNode) and node.flow_style:
        return ". Put quotes around text that starts with {."
    return "."


def _error(node: Node, path: KeyPath, predicate: str, code: str = "invalid") -> NodeError:
    return NodeError(code, line_of(node), f"{'.'.join(path) or 'the agent file'} {predicate}")
