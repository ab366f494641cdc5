"""Reads a file that declares tools' effects."""

from pathlib import Path
from typing import Any

import msgspec
from yaml import MappingNode, Node, SequenceNode

from trimtab.files import read_text, yaml_nodes
from trimtab.schemas import limits
from trimtab.schemas.fields import Label
from trimtab.schemas.skills import Tool

_SHAPE = "Write `NAME: {effect: read}` or `NAME: {effect: write, system: S, undo: {tool: T}}`."
# An API's tool definitions can serve as the file, once effects are added to them.
_API_FIELDS = {
    "name",
    "type",
    "description",
    "parameters",
    "input_schema",
    "strict",
    "cache_control",
}


class _Named(msgspec.Struct):
    name: Label


def read_tools(path: Path) -> dict[str, Tool]:
    """Declarations by name, from YAML or JSON: a mapping by name or a list, maybe under `tools`."""
    tools: dict[str, Tool] = {}
    with yaml_nodes.reported(path):
        for line, entry in _entries(yaml_nodes.compose(read_text(path, limit=limits.FILE_BYTES))):
            try:
                name, tool = _tool(entry)
            except msgspec.ValidationError as error:
                message = f"this tool is invalid ({error}). {_SHAPE}"
                raise yaml_nodes.NodeError("invalid", line, message) from None
            if tools.setdefault(name, tool) is not tool:
                raise yaml_nodes.NodeError(
                    "invalid", line, f"{name!r} is declared twice. Remove one."
                )
    return tools


def _entries(root: Node) -> list[tuple[int, Any]]:
    """Each tool's fields, with their line."""
    if isinstance(root, MappingNode) and (keys := yaml_nodes.entries(root)).keys() == {"tools"}:
        _, root = keys["tools"]
    if isinstance(root, SequenceNode):
        return [(yaml_nodes.line_of(item), yaml_nodes.plain(item)) for item in root.value]
    if isinstance(root, MappingNode):
        return [
            (yaml_nodes.line_of(key), _named(name, yaml_nodes.plain(value)))
            for name, (key, value) in yaml_nodes.entries(root).items()
        ]
    raise yaml_nodes.NodeError("invalid", yaml_nodes.line_of(root), f"there are no tools. {_SHAPE}")


def _named(name: str, entry: Any) -> dict[str, Any]:
    return {"name": name, **(entry if isinstance(entry, dict) else {"effect": entry})}


def _tool(entry: Any) -> tuple[str, Tool]:
    fields = dict(msgspec.convert(entry, dict[str, Any]))
    fields |= msgspec.convert(fields.pop("function", {}), dict[str, Any])
    name = msgspec.convert(fields, _Named).name
    return name, msgspec.convert({k: v for k, v in fields.items() if k not in _API_FIELDS}, Tool)
