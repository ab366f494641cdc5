"""YAML as a tree of nodes, within limits. Nodes keep their text and their line."""

import json
import math
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml
from yaml import MappingNode, Node, ScalarNode, SequenceNode

from trimtab.files import DataError
from trimtab.files.syntax_hints import PASTED, likely_cause
from trimtab.schemas import limits

_MERGE_TAG = "tag:yaml.org,2002:merge"
_INTEGER = re.compile(r"[-+]?(0|[1-9]\d{0,17})")
_FLOAT = re.compile(r"[-+]?((0|[1-9]\d*)\.\d*|\.\d+|[1-9]\d*(?=[eE]))([eE][-+]?\d+)?")
_HINTS = {re.compile(r"^ *\t"): "is indented with a tab. Use spaces.", **PASTED}
_UNPRINTABLE = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f\ufffe\uffff]")
_ONLY_IN_JSON = re.compile(
    r"\\\\|\\ud[89ab]..\\ud[c-f]..|[\x7f-\x9f\u2028\u2029\ufffe\uffff]", re.IGNORECASE
)
_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


class NodeError(Exception):
    """A YAML document is refused. `code` is the kind of problem, and `line` its place."""

    def __init__(self, code: str, line: int, message: str) -> None:
        super().__init__(message)
        self.code, self.line = code, line


def line_of(node: Node) -> int:
    return int(node.start_mark.line) + 1


@contextmanager
def reported(path: Path) -> Iterator[None]:
    """Turns a NodeError into a DataError that names the file."""
    try:
        yield
    except NodeError as error:
        raise DataError.at(path, error.line, str(error)) from None


def compose(text: str) -> Node:
    """The one document in a text of YAML or JSON."""
    text = _json_as_yaml(text, _yaml_escape)
    if found := _UNPRINTABLE.search(text):
        message = f"there is a control character, {found[0]!a}, which YAML bars. Remove it."
        raise NodeError("syntax", text.count("\n", 0, found.start()) + 1, message)
    try:
        _check_limits(text)
        root: Node | None = yaml.compose(text, Loader=_Loader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        message = f"this is not valid YAML: {error.problem}.{likely_cause(text, line, _HINTS)}"
        raise NodeError("syntax", line, message) from None
    if root is None:
        raise NodeError("syntax", 1, "the file is empty.")
    return root


def events(text: str) -> Iterator[yaml.Event]:
    """The parser's events for a text that composes, with marks that are positions in that text."""
    same_length = _json_as_yaml(text, lambda found: "?" * len(found[0]))
    yield from yaml.parse(same_length, Loader=_Loader)


def _json_as_yaml(text: str, respell: Callable[[re.Match[str]], str]) -> str:
    """JSON text as valid YAML: its tabs, surrogate pairs and a few raw characters respelled."""
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return text
    return _ONLY_IN_JSON.sub(respell, text).replace("\t", " ")


def _yaml_escape(found: re.Match[str]) -> str:
    character = json.loads(f'"{found[0]}"')
    return rf"\U{ord(character):08x}"


def _check_limits(text: str) -> None:
    """Measure the tree, aliases expanded, from the parser's events and so without building it."""
    anchors: dict[str | None, tuple[int, int]] = {}  # The size and height of each anchored node.
    open_nodes: list[tuple[str | None, int, list[int]]] = []
    total = 0
    for event in yaml.parse(text, Loader=_Loader):
        line, height = event.start_mark.line + 1 if event.start_mark else 1, 0
        if isinstance(event, yaml.CollectionStartEvent):
            open_nodes.append((event.anchor, total, [0]))
            total += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start, heights = open_nodes.pop()
            height = max(heights) + 1
            anchors[anchor] = total - start, height
        elif isinstance(event, yaml.ScalarEvent):
            if "\0" in event.value:
                raise NodeError("invalid", line, "a NUL character cannot be stored. Remove it.")
            size = 1 + len(event.value) // 16  # Long text counts too, or aliases could multiply it.
            anchors[event.anchor] = size, 0
            total += size
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in anchors:
                raise NodeError("syntax", line, f"*{event.anchor} names no finished anchor.")
            size, height = anchors[event.anchor]
            total += size
        if open_nodes and height:
            open_nodes[-1][2].append(height)
        if total > limits.YAML_VALUES:
            message = f"the file expands to over {limits.YAML_VALUES:,} values."
            raise NodeError("too_large", line, message)
        if len(open_nodes) + height > limits.YAML_NESTING:
            raise NodeError("too_large", line, f"nested over {limits.YAML_NESTING} levels deep.")


def entries(node: MappingNode) -> dict[str, tuple[Node, Node]]:
    """A mapping's (key, value) nodes by the key's text, with `<<` merged in."""
    merged: dict[str, tuple[Node, Node]] = {}
    own: dict[str, tuple[Node, Node]] = {}
    for key, value in node.value:
        if not isinstance(key, ScalarNode):
            advice = "a key must be text. Put quotes around a value that starts with {{."
            raise NodeError("invalid", line_of(key), advice)
        if key.tag == _MERGE_TAG:
            for source in value.value if isinstance(value, SequenceNode) else [value]:
                if not isinstance(source, MappingNode):
                    raise NodeError("invalid", line_of(key), "<< can only merge a mapping.")
                for name, entry in entries(source).items():
                    merged.setdefault(name, entry)
        elif key.value in own:
            first = line_of(own[key.value][0])
            message = f'"{key.value}" is given twice (first on line {first}). Keep one.'
            raise NodeError("repeated_key", line_of(key), message)
        else:
            own[key.value] = key, value
    return merged | own


def is_null(node: Node) -> bool:
    return isinstance(node, ScalarNode) and node.tag == "tag:yaml.org,2002:null"


def plain(node: Node) -> Any:
    """A value where no type is declared. As in YAML 1.2, `no`, `on` and dates are text."""
    if isinstance(node, MappingNode):
        return {key: plain(value) for key, (_, value) in entries(node).items()}
    if isinstance(node, SequenceNode):
        return [plain(item) for item in node.value]
    text: str = node.value
    if is_null(node):
        return None
    if isinstance(node, ScalarNode) and node.style:  # Quoted, or a block.
        return text
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    if _INTEGER.fullmatch(text):
        return int(text)
    return float(text) if _FLOAT.fullmatch(text) and math.isfinite(float(text)) else text
