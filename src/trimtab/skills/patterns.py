"""A pattern: the shape of some consecutive calls, without its values."""

import re
from itertools import pairwise

from msgspec import Struct
from msgspec.structs import replace

from trimtab.schemas.hashing import digest
from trimtab.schemas.skills import (
    NAME_LENGTH,
    Action,
    Binding,
    Condition,
    PatternType,
    Undo,
    ValueType,
)
from trimtab.skills.risk import Tools
from trimtab.skills.values import name_words

_RELEASED_BY = {
    "acquire": {"release"},
    "begin": {"commit", "end"},
    "connect": {"disconnect", "close"},
    "lock": {"unlock", "release"},
    "login": {"logout"},
    "mount": {"unmount"},
    "open": {"close"},
    "start": {"stop", "end"},
}
_FILLER = {"a", "all", "by", "details", "fetch", "find", "for", "get", "info", "list", "look"}
_FILLER |= {"lookup", "of", "read", "retrieve", "the", "to", "up"}


class Pattern(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A procedure's steps. `sequence` is the tools as called: a loop once, a redundant call too."""

    inputs: dict[str, ValueType]
    steps: tuple[Action, ...]
    sequence: tuple[str, ...]

    @property
    def fingerprint(self) -> str:
        return digest(self)

    @property
    def batch(self) -> bool:
        """Whether this is one tool over a list that the caller supplies."""
        return self.steps[0].each is not None

    @property
    def condition(self) -> Condition | None:
        return self.steps[-1].when

    @property
    def opening(self) -> str:
        return opening(self.steps[0].tool, bool(self.steps[-1].recovers), self.condition)

    def conditional(self, condition: Condition | None) -> "Pattern":
        """The same pattern, going on after its first step only if `condition` holds."""
        first, *rest = self.steps
        return replace(self, steps=(first, *(replace(step, when=condition) for step in rest)))


def opening(tool: str, failed: bool, condition: Condition | None = None) -> str:
    """Names a situation in which a pattern may follow: a call, and how it came out."""
    return digest([tool, failed, condition])


def classify(pattern: Pattern, tools: Tools) -> PatternType:
    steps = pattern.steps
    if steps[-1].recovers:
        return "error_recovery"
    if pattern.condition:
        return "decision_sequence"
    if release(pattern, tools):
        return "resource_management"
    if any(step.each for step in steps):
        return "repetition"
    if len(pattern.sequence) > len(steps):
        return "inefficiency"
    flows = any(binding[0] != "input" for step in steps for binding in step.arguments.values())
    return "data_transformation" if flows else "repetition"


def release(pattern: Pattern, tools: Tools) -> Undo | None:
    """The last step as a rollback of the first, if it gives back what that one acquired."""
    first, last = pattern.steps[0], pattern.steps[-1]
    if len(pattern.steps) < 3 or last.each or last.recovers:
        return None
    undo = tools[first.tool].undo if first.tool in tools else None
    if undo:
        return undo if undo.tool == last.tool else None
    verbs = {verb for word in name_words(first.tool) for verb in _RELEASED_BY.get(word, ())}
    if verbs.isdisjoint(name_words(last.tool)):
        return None
    given = {binding: name for name, binding in first.arguments.items()}
    arguments: dict[str, Binding] = {}
    for name, binding in last.arguments.items():
        if binding in given:
            arguments[name] = ("arguments", given[binding])
        elif binding[0] == first.id:
            arguments[name] = ("result", *binding[1:])
        else:
            return None
    return Undo(tool=last.tool, arguments=arguments)


def subject(tool: str) -> str:
    """What a tool is about: `get_order_details` gives `order`."""
    parts = name_words(tool)
    return " ".join([word for word in parts if word not in _FILLER] or parts)


def name_of(pattern: Pattern) -> str:
    """A general name, such as `customer-then-each-order`."""
    first = pattern.steps[0]
    parts = ["each" if first.each else "", subject(first.tool)]
    for before, step in pairwise(pattern.steps):
        if step.recovers and not before.recovers:
            parts.append("on error")
        elif step.when and not before.when:
            parts.append(f"if {step.when.value[-1]} {step.when.equals}")
        else:
            parts.append("then")
        parts += ["each" if step.each else "", subject(step.tool)]
    if len(pattern.sequence) > len(pattern.steps) and not pattern.batch:
        parts.append("once")
    return slug(" ".join(parts)) or "skill"


def slug(text: str, length: int = NAME_LENGTH) -> str:
    return "-".join(re.findall("[a-z0-9]+", text.lower()))[:length].strip("-")
