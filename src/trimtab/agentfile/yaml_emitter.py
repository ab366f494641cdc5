"""Writes values as YAML that reads back as the same values, here and in other YAML readers."""

import json
import re
import textwrap
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from trimtab.files import yaml_nodes

WIDTH = 100
_TEXT_TAG = "tag:yaml.org,2002:str"


class Emitted(NamedTuple):
    """A value as YAML: `head` follows its key or dash, and `body` is the lines below."""

    head: str
    body: str = ""


@dataclass(frozen=True)
class Emitter:
    """Writes YAML that `encoding` can hold.

    With `quoted`, all text is in double quotes. `known` maps a text to the form that it had.
    """

    encoding: str
    quoted: bool = False
    known: Mapping[str, str] = field(default_factory=dict)

    def block(self, value: Any, indent: int, style: str = "") -> Emitted:
        """A value in a block, with any lines of its own at `indent`, in `style` if it can be."""
        if isinstance(value, dict) and value:
            return Emitted("", "".join(self.entry(k, item, indent) for k, item in value.items()))
        if isinstance(value, list) and value:
            return Emitted("", "".join(self.entry(None, item, indent) for item in value))
        if not isinstance(value, str):
            return Emitted(self.flow(value))
        if style in ("|", ">") or (not style and "\n" in value):
            for mark in dict.fromkeys((style or "|", "|")):
                if lines := self._lines(value, mark, indent):
                    return lines
        return Emitted(self._inline(value, style, "k: {}"))

    def entry(self, key: str | None, value: Any, indent: int) -> str:
        """A new entry of a block mapping or, with no key, of a block sequence."""
        lead = "-" if key is None else f"{self._inline(key, '', '{}: v')}:"
        head, body = self.block(value, indent + 2)
        if key is None and not head:
            head, body = body.lstrip("\n "), ""
        return f"\n{' ' * indent}{lead}{head and ' '}{head}{body}"

    def flow(self, value: Any, style: str = "") -> str:
        """A value on one line, fit to stand between brackets."""
        if isinstance(value, dict):
            pairs = (
                f"{self._inline(k, '', '{{{}: v}}')}: {self.flow(v)}" for k, v in value.items()
            )
            return f"{{{', '.join(pairs)}}}"
        if isinstance(value, list):
            return f"[{', '.join(map(self.flow, value))}]"
        if isinstance(value, str):
            return self._inline(value, style, "[{}]")
        # YAML 1.1 takes 1e-07 for text.
        return re.sub(r"^(-?\d)e", r"\1.0e", json.dumps(value))

    def _inline(self, text: str, style: str, context: str) -> str:
        """The first spelling that is read as this text when it stands in `context`."""
        if text in self.known and not style:
            return self.known[text]
        # Readers differ on what these two marks mean between brackets.
        doubtful = not style and context.startswith(("[", "{{")) and re.search("[?:]", text)
        if not (self.quoted or doubtful) and style != '"' and self._writable(text):
            spelling = "'{}'".format(text.replace("'", "''")) if style == "'" else text
            if _reads_as(context.format(spelling), text):
                return spelling
        escaped = json.dumps(text, ensure_ascii=False)
        return "".join(c if self._writable(c) else _escape(c) for c in escaped)

    def _lines(self, text: str, mark: str, indent: int) -> Emitted | None:
        """The text as a block scalar, if it can be. Never `+`, which takes in blank lines below."""
        if self.quoted or not self._writable(text.replace("\n", "").replace("\t", "")):
            return None
        bare = text.removesuffix("\n")
        lines = list(_folded(bare, WIDTH - indent)) if mark == ">" else bare.split("\n")
        margin = "2" if bare.lstrip("\n").startswith((" ", "\t")) else ""
        head = mark + margin + ("-" if bare == text else "")

        def body(spaces: int) -> str:
            return "".join(f"\n{' ' * spaces}{line}" if line else "\n" for line in lines)

        return Emitted(head, body(indent)) if _reads_as(f"k: {head}{body(2)}\n", text) else None

    def _writable(self, text: str) -> bool:
        shown = text.replace("\xa0", "").replace("\u200d", "")  # As in French, and in emoji.
        encodable = text.encode(self.encoding, "ignore").decode(self.encoding)
        return shown.isprintable() and encodable == text


def _folded(text: str, width: int) -> Iterator[str]:
    for line in re.sub(r"\n+", r"\g<0>\n", text).split("\n"):
        yield from textwrap.wrap(
            line, max(width, 40), break_long_words=False, break_on_hyphens=False
        ) or [""]


def _escape(character: str) -> str:
    code = ord(character)
    return f"\\u{code:04x}" if code <= 0xFFFF else f"\\U{code:08x}"


def _reads_as(document: str, text: str) -> bool:
    """Whether the document is one of the contexts above, holding exactly this text."""
    try:
        root = yaml_nodes.compose(document)
        if yaml_nodes.plain(root) not in ([text], {"k": text}, {text: "v"}):
            return False
    except yaml_nodes.NodeError:
        return False
    [entry] = root.value
    parts = entry if isinstance(entry, tuple) else [entry]
    return all(part.tag == _TEXT_TAG and yaml_nodes.plain(part) == part.value for part in parts)
