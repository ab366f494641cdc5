"""Finds the patterns in one episode, in time proportional to its length."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import Any

import msgspec
from msgspec.structs import replace

from trimtab.schemas.hashing import digest
from trimtab.schemas.skills import Action, Binding, Condition, Recording, ValueType
from trimtab.skills.episodes import Call, Episode
from trimtab.skills.flow import Source
from trimtab.skills.pattern_builder import PatternBuilder, recorded, step_id, usable
from trimtab.skills.patterns import Pattern, opening
from trimtab.skills.recordings import prune, pseudonymise, put
from trimtab.skills.risk import Tools
from trimtab.skills.statistics import Statistics, Tally
from trimtab.skills.values import MAX_ITEMS, tokens, type_of, words

MAX_STEPS = 8
_TEST_BYTES = 16_000


def extract(episode: Episode, tools: Tools) -> Statistics:
    return _Extraction(episode, tools).statistics()


class _Extraction:
    """Tallies one episode's patterns. A call inside a loop, or a redundant one, starts none."""

    def __init__(self, episode: Episode, tools: Tools) -> None:
        self._episode, self._calls, self._tools = episode, episode.calls, tools
        self._results = [Source(call.result) for call in episode.calls]
        self._looped: set[int] = set()
        self._redundant: set[int] = set()
        self._batched = 0
        self._known_from: dict[str, int] = {}
        for index, call in enumerate(episode.calls):
            for word in words(call.heard):
                self._known_from.setdefault(word, index)
            if index:
                before = episode.calls[index - 1]
                for word in words([before.arguments, before.result]):
                    self._known_from.setdefault(word, index)

    def statistics(self) -> Statistics:
        calls: Counter[str] = Counter()
        openings: Counter[str] = Counter()
        tallies: dict[str, Tally] = {}
        for start, call in enumerate(self._calls):
            if start in self._looped:
                continue
            calls[call.tool] += 1
            if not call.complete or start in self._redundant:
                continue
            conditions = [None, *self._conditions(start)]
            openings.update(opening(call.tool, call.failed, c) for c in conditions)
            found = {t.pattern.fingerprint: t for t in self._occurrences(start, conditions)}
            for key, tally in found.items():
                tallies[key] = replace(tallies[key] + tally, support=1) if key in tallies else tally
        return Statistics(
            episodes=1,
            tokens=sum({call.turn: call.tokens for call in self._calls}.values()),
            calls=dict(calls),
            openings=dict(openings),
            tallies={} if self._episode.failed else tallies,
        )

    def _conditions(self, start: int) -> list[Condition]:
        call = self._calls[start]
        flags = [] if call.failed else self._results[start].flags()
        return [Condition(value=(step_id(call.tool), key), equals=value) for key, value in flags]

    def _occurrences(self, start: int, conditions: Sequence[Condition | None]) -> Iterator[Tally]:
        for loops in (True, False):
            builder = PatternBuilder(self._calls, self._results, start, loops=loops)
            while len(builder.sequence) < MAX_STEPS and builder.grow(self._tools):
                if builder.whole:
                    for condition in conditions if len(builder.steps) > 1 else [None]:
                        yield self._procedure(builder, condition)
                    if self._calls[start].failed:
                        break
            self._redundant.update(builder.redundant)
            for _, loop, first in builder.loops:
                self._looped.update(range(first + 1, first + len(loop.items)))
            if not builder.loops:
                break
        if start >= self._batched and not self._calls[start].failed:
            yield from self._batch(start)

    def _procedure(self, builder: PatternBuilder, condition: Condition | None) -> Tally:
        pattern = builder.pattern().conditional(condition)
        outputs: dict[str, ValueType] = {
            step.id: "array" if step.each else type_of(self._calls[index].result)
            for step, index in builder.made
        }
        if self._calls[builder.start].failed:
            outputs[pattern.steps[0].id] = "any"
        tally = self._tally(
            pattern,
            self._calls[builder.start : builder.end],
            _essentials(builder, pattern),
            outputs,
        )
        skipped = sum(loop.length - len(loop.items) for _, loop, _ in builder.loops)
        guessed = {
            k: v for k, v in builder.late_inputs.items() if not self._known(v, builder.start)
        }
        return replace(
            tally,
            planned=tally.calls + skipped,
            unexplained=int(bool(guessed)),
            guesses=(digest(guessed),) if guessed else (),
        )

    def _batch(self, start: int) -> Iterator[Tally]:
        """One tool called for several things that were all known at the start."""
        first = self._calls[start]

        def continues(index: int) -> bool:
            call = self._calls[index]
            return (
                (call.tool, call.arguments.keys()) == (first.tool, first.arguments.keys())
                and usable(call)
                and not call.heard
                and index not in self._looped
                and call.arguments != self._calls[index - 1].arguments
                and self._known(call.arguments, start)
            )

        limit = min(len(self._calls), start + MAX_ITEMS)
        self._batched = start + 1 + len(list(takewhile(continues, range(start + 1, limit))))
        calls = self._calls[start : self._batched]
        if len(calls) < 2:
            return
        step = Action(
            id=step_id(first.tool),
            tool=first.tool,
            arguments={name: ("item", name) for name in sorted(first.arguments)},
            each=("input", "items"),
        )
        pattern = Pattern(inputs={"items": "array"}, steps=(step,), sequence=(first.tool,) * 2)
        test = Recording(
            inputs={"items": [call.arguments for call in calls]},
            calls=tuple(replace(recorded(call), result=None) for call in calls),
        )
        yield replace(self._tally(pattern, calls, test, {step.id: "array"}), hits=len(calls) - 1)

    def _known(self, value: Any, index: int) -> bool:
        """Whether the agent had met every word of the value before it made that call."""
        return all(self._known_from.get(word, index + 1) <= index for word in words(value))

    def _tally(
        self,
        pattern: Pattern,
        calls: Sequence[Call],
        test: Recording,
        outputs: dict[str, ValueType],
    ) -> Tally:
        turns = {call.turn: call.tokens for call in calls}
        test = pseudonymise(test, keep=pattern.condition.equals if pattern.condition else None)
        return Tally(
            pattern=pattern,
            support=1,
            occurrences=1,
            hits=1,
            turns_saved=len(turns) - 1,
            tokens=sum(turns.values()),
            tokens_saved=sum(turns.values()) - turns[calls[0].turn],
            calls=len(calls) - 1,
            planned=len(calls) - 1,
            result_tokens=sum(tokens(call.result) for call in calls[1:]),
            unexplained=0,
            guesses=(),
            outputs=outputs,
            tests=(test,) if len(msgspec.json.encode(test)) <= _TEST_BYTES else (),
            examples=(self._episode.id,),
        )


def _essentials(builder: PatternBuilder, pattern: Pattern) -> Recording:
    """The recorded calls, with only what the pattern reads, and only the items that were called."""
    read: list[Binding] = [b for step in pattern.steps for b in step.arguments.values()]
    if pattern.condition:
        read.append(pattern.condition.value)
    recording = builder.recording()
    calls = []
    for (step, _), call in zip(builder.made, recording.calls, strict=True):
        result, paths = call.result, [binding[1:] for binding in read if binding[0] == step.id]
        for looping, loop, _ in builder.loops:
            if looping.each and looping.each[0] == step.id:
                result = put(result, loop.path, loop.items)
                for index in range(len(loop.items)):
                    paths += [(*loop.path, index, *field) for field in loop.fields.values()]
        calls.append(replace(call, result=None if call.failed else prune(result, paths)))
    return replace(recording, calls=tuple(calls))
