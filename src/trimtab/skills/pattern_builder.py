"""Builds a pattern from consecutive calls, one step at a time."""

import re
from collections.abc import Collection, Sequence
from itertools import takewhile
from typing import Any

from trimtab.schemas.skills import Action, Binding, RecordedCall, Recording
from trimtab.skills.episodes import Call
from trimtab.skills.flow import Loop, Source, distinctive, find_loop, related
from trimtab.skills.patterns import Pattern
from trimtab.skills.risk import Tools
from trimtab.skills.values import MAX_ITEMS, same, type_of


class PatternBuilder:
    """A pattern that starts at one call. Once `grow` has returned false, it must not be used.

    `loops` says whether a value from a list is read as a loop over it, or as its first item.
    """

    def __init__(
        self, calls: Sequence[Call], results: Sequence[Source], start: int, *, loops: bool
    ) -> None:
        self.start, self.end = start, start
        self.inputs: dict[str, Any] = {}
        self.late_inputs: dict[str, Any] = {}
        self.steps: list[Action] = []
        self.sequence: list[str] = []
        self.made: list[tuple[Action, int]] = []
        self.redundant: list[int] = []
        self.loops: list[tuple[Action, Loop, int]] = []
        self._calls, self._results, self._find_loops = calls, results, loops
        call = calls[start]
        arguments = {name: self._new_input(name, call) for name in sorted(call.arguments)}
        self._add(Action(id=step_id(call.tool), tool=call.tool, arguments=arguments), 1)

    @property
    def whole(self) -> bool:
        """Whether it is a whole procedure: one that starts with a failure must recover from it."""
        first, last = self._calls[self.start], self._calls[self.end - 1]
        return not first.failed or last.tool == first.tool or last.recovers == self.start

    def pattern(self) -> Pattern:
        return Pattern(
            inputs={name: type_of(value) for name, value in self.inputs.items()},
            steps=tuple(self.steps),
            sequence=tuple(self.sequence),
        )

    def recording(self) -> Recording:
        made = (self._calls[index] for _, index in self.made)
        return Recording(inputs=dict(self.inputs), calls=tuple(map(recorded, made)))

    def grow(self, tools: Tools) -> bool:
        """Takes in the next call, or the next loop of calls, if a skill could have made it."""
        if self.end == len(self._calls) or not usable(call := self._calls[self.end]):
            return False
        writes = call.tool in tools and tools[call.tool].effect == "write"
        if not writes and not call.heard and self._repeats(call):
            self.sequence.append(call.tool)
            self.redundant.append(self.end)
            self.end += 1
            return True

        known = len(self.inputs)
        each, loop = self._loop(call, writes) if self._find_loops else (None, None)
        arguments: dict[str, Binding] = {
            name: ("item", *loop.fields[name])
            if loop and name in loop.fields
            else self._bind(name, call)
            for name in sorted(call.arguments)
        }
        self.late_inputs.update(list(self.inputs.items())[known:])
        flows = any(binding[0] != "input" for binding in arguments.values())
        # What a person said in between may be consent, or may have supplied an argument.
        if call.heard and (writes or not flows or len(self.inputs) > known):
            return False
        recovers = self.steps[0].id if self._calls[self.start].failed else None
        if call.tool == self.sequence[-1] and not flows and not (recovers and len(self.steps) == 1):
            return False

        step = Action(
            id=unique(step_id(call.tool), [step.id for step in self.steps]),
            tool=call.tool,
            arguments=arguments,
            each=each,
            recovers=recovers,
        )
        if loop:
            self.loops.append((step, loop, self.end))
        self._add(step, len(loop.items) if loop else 1)
        return True

    def _add(self, step: Action, calls: int) -> None:
        self.steps.append(step)
        self.sequence.append(step.tool)
        self.made += [(step, self.end + offset) for offset in range(calls)]
        self.end += calls

    def _repeats(self, call: Call) -> bool:
        return any(recorded(self._calls[index]) == recorded(call) for _, index in self.made)

    def _sources(self) -> list[tuple[str, Source]]:
        """The results that an argument may come from, the earliest first."""
        return [
            (step.id, self._results[index])
            for step, index in self.made
            if not step.each and not self._calls[index].failed
        ]

    def _loop(self, first: Call, writes: bool) -> tuple[Binding | None, Loop | None]:
        def continues(call: Call) -> bool:
            return call.tool == first.tool and usable(call) and not (writes and call.heard)

        calls = [first, *takewhile(continues, self._calls[self.end + 1 : self.end + MAX_ITEMS])]
        names = [name for name in sorted(first.arguments) if not self._given(name, first)]
        for step, source in self._sources():
            loop = find_loop(source, calls, names)
            # An agent that wrote to only some of the items chose them, which a loop would not.
            if loop and not (writes and len(loop.items) < loop.length):
                return (step, *loop.path), loop
        return None, None

    def _bind(self, name: str, call: Call) -> Binding:
        if given := self._given(name, call):
            return given
        for step, source in self._sources():
            if (path := source.locate(name, call.arguments[name])) is not None:
                return (step, *path)
        return self._new_input(name, call)

    def _given(self, name: str, call: Call) -> Binding | None:
        value = call.arguments[name]
        for key in sorted(self.inputs, key=lambda key: key != name):
            if same(self.inputs[key], value) and (distinctive(value) or related(name, key)):
                return "input", key
        return None

    def _new_input(self, name: str, call: Call) -> Binding:
        key = unique(_identifier(name), self.inputs)
        self.inputs[key] = call.arguments[name]
        return "input", key


def usable(call: Call) -> bool:
    return call.complete and not call.failed


def recorded(call: Call) -> RecordedCall:
    return RecordedCall(
        tool=call.tool, arguments=call.arguments, result=call.result, failed=call.failed
    )


def step_id(tool: str) -> str:
    return unique(_identifier(tool), ("input", "item"))


def unique(name: str, taken: Collection[str]) -> str:
    candidate, number = name, 1
    while candidate in taken:
        number += 1
        candidate = f"{name[:56]}_{number}"
    return candidate


def _identifier(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", name).lstrip("_-")[:56] or "value"
