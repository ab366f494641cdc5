"""The skills that a run may use, over the tools that its agent registered."""

import logging
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any, Protocol

from msgspec import structs

from trimtab.content.problems import did_you_mean
from trimtab.schemas.definition import Definition
from trimtab.schemas.skills import Skill
from trimtab.sdk._snapshot import Choice
from trimtab.sdk._step import Step
from trimtab.skills import interpreter
from trimtab.skills.episodes import SKILL_STEP
from trimtab.skills.interpreter import Outcome, Request
from trimtab.skills.matcher import Embed, Matcher, claude_tool
from trimtab.skills.risk import Tools, check_scope

log = logging.getLogger("trimtab.sdk")

_MATCHERS = 64


class ToolRegistry:
    """What an agent's code has registered for its skills."""

    def __init__(self, definition: Definition) -> None:
        self._agent = definition.agent
        self._declared: Tools = definition.skills.tools if definition.skills else {}
        self.functions: dict[str, Callable[..., Any]] = {}
        self._embed: Embed | None = None
        self._matchers: dict[tuple[str, ...], Matcher] = {}
        self._reported: set[tuple[str, str]] = set()

    def name_of(self, function: Callable[..., Any], name: str | None) -> str:
        """The declared tool that the function stands for."""
        name = name or function.__name__
        if name not in self._declared:
            advice = did_you_mean(name, self._declared) or " Add it to `skills.tools`."
            raise LookupError(f'{self._agent} declares no tool "{name}".{advice}')
        return name

    def embed_with(self, embed: Embed) -> None:
        self._embed, self._matchers = embed, {}

    def admits(self, skill: Skill, registered: Collection[str]) -> bool:
        """Whether every tool in its scope is registered, with no more risk than was approved."""
        tools = {name: self._declared[name] for name in skill.scope if name in registered}
        problems = check_scope(skill, tools)
        if problems and (skill.name, problems[0]) not in self._reported:
            self._reported.add((skill.name, problems[0]))
            log.warning('%s leaves out the skill "%s": it %s', self._agent, skill.name, problems[0])
        return not problems

    def matcher(self, skills: Mapping[str, Skill]) -> Matcher:
        """A matcher for skills given by content hash. It is cached, so they are embedded once."""
        if len(self._matchers) >= _MATCHERS:
            self._matchers = {}
        return self._matchers.setdefault(tuple(skills), Matcher(skills.values(), self._embed))


class _Traced(Protocol):
    def __call__(
        self, name: str, *, tool: str | None = ..., arguments: Any, type: str, phase: str | None
    ) -> Step: ...


class Skills:
    """A run's skills, from `Run.skills`. A missing skill or a failed tool never raises.

    A dry run has only the skills that write nothing.
    """

    def __init__(
        self, registry: ToolRegistry, choices: Mapping[str, Choice], step: _Traced, *, dry_run: bool
    ) -> None:
        self._registry, self._step = registry, step
        self._functions = dict(registry.functions)
        self._served: dict[str, Skill] = {
            choice.served.hash: skill
            for choice in choices.values()
            if isinstance(skill := choice.value, Skill) and (skill.risk == "low" or not dry_run)
        }

    def tool(self, function: Callable[..., Any], name: str | None = None) -> None:
        """As `Agent.tool`, for this run alone. An executor's entry point has only the run."""
        self._functions[self._registry.name_of(function, name)] = function

    def __contains__(self, name: object) -> bool:
        return self._named(name) is not None

    def find(self, task: str) -> Skill | None:
        """The skill with this name or fingerprint, else by its trigger, else by meaning."""
        try:
            return self._registry.matcher(self._usable()).find(task)
        except Exception:
            log.exception("Matching failed, so the run goes on with no skill")
            return None

    def claude_tools(self) -> list[dict[str, Any]]:
        """Entries for `tools` of the Messages API. Give a call of one to `use`."""
        return [claude_tool(skill) for skill in self._usable().values()]

    def use(self, name: str, inputs: Mapping[str, Any]) -> Outcome:
        """Run a skill. Unless it `succeeded`, carry on as without it: its writes were undone."""
        if (skill := self._named(name)) is None:
            return _missing(name)
        with self._step(name, arguments=inputs, type=SKILL_STEP, phase=None) as step:
            return _recorded(step, interpreter.run(skill, inputs, self._functions, self._trace))

    async def ause(self, name: str, inputs: Mapping[str, Any]) -> Outcome:
        """As `use`, for agents whose tools are async."""
        if (skill := self._named(name)) is None:
            return _missing(name)
        with self._step(name, arguments=inputs, type=SKILL_STEP, phase=None) as step:
            return _recorded(
                step, await interpreter.run_async(skill, inputs, self._functions, self._trace)
            )

    def _usable(self) -> dict[str, Skill]:
        """The admitted skills by hash, sorted by name so that a prompt's cached prefix holds."""
        served = sorted(self._served.items(), key=lambda item: item[1].name)
        admits = self._registry.admits
        return {key: skill for key, skill in served if admits(skill, self._functions)}

    def _named(self, name: object) -> Skill | None:
        return next((skill for skill in self._usable().values() if skill.name == name), None)

    @contextmanager
    def _trace(self, call: Request) -> Iterator[Callable[[Any], object]]:
        phase = "rollback" if call.rollback else None
        with self._step(
            call.step, tool=call.tool, arguments=call.arguments, type="tool", phase=phase
        ) as step:
            yield partial(setattr, step, "result")


def _missing(name: str) -> Outcome:
    return Outcome(status="refused", error=f"this run has no skill {name!r}")


def _recorded(step: Step, outcome: Outcome) -> Outcome:
    """Record the outcome on the step, without its outputs, so that it is never truncated."""
    step.error = outcome.error
    undone = tuple(problem[:100] for problem in outcome.not_undone[:20])
    step.result = structs.replace(outcome, outputs={}, error=None, not_undone=undone)
    return outcome
