"""The built-in learners that an agent file may name, and what each needs of its strategy."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import msgspec

from trimtab.content.problems import Problem, did_you_mean
from trimtab.kinds.parameters import is_number
from trimtab.schemas.definition import Definition, Strategy
from trimtab.schemas.fields import Kind
from trimtab.schemas.learners import (
    AnalystSettings,
    ExampleSettings,
    PreferenceSettings,
    ThresholdSettings,
)


@dataclass(frozen=True)
class Requirements:
    """What a learner needs. It is here since the SDK validates files, and imports no learner."""

    kinds: tuple[Kind, ...]
    """The kinds of strategy that it can improve."""
    settings: type[msgspec.Struct]
    reads_content: bool = True
    """Whether it needs runs' content, which `privacy.capture: none` does not keep."""
    groups_failures: bool = False
    """Whether the service keeps failure groups for its strategies."""
    check: Callable[[Any, Strategy, Definition], Iterable[str]] = lambda *_: ()
    """Given its parsed settings: what else the file lacks."""


def _examples(_: ExampleSettings, strategy: Strategy, definition: Definition) -> Iterator[str]:
    if not (strategy.examples_from_runs and definition.answer_key):
        yield (
            "learns from misrouted runs, so it needs `examples_from_runs: true` "
            "and an exact_match verifier that brings the right answers."
        )


def _preferences(settings: PreferenceSettings, strategy: Strategy, _: Definition) -> Iterator[str]:
    content = strategy.content if isinstance(strategy.content, dict) else {}
    learned = [content[name] for name in (settings.people, settings.topics) if name in content]
    if not learned or not all(isinstance(value, dict) for value in learned):
        yield f"needs `{settings.people}: {{}}` or `{settings.topics}: {{}}` in its content."


def _thresholds(settings: ThresholdSettings, strategy: Strategy, _: Definition) -> Iterator[str]:
    name, content = settings.setting, strategy.content
    if not (isinstance(content, dict) and is_number(content.get(name))):
        yield f'needs a number "{name}" to learn, or the learner\'s `setting` to name another.'


BUILT_IN = {
    "examples": Requirements(("routing",), ExampleSettings, check=_examples),
    "analyst": Requirements(("prompt",), AnalystSettings, groups_failures=True),
    "preferences": Requirements(
        ("policy",), PreferenceSettings, reads_content=False, check=_preferences
    ),
    "thresholds": Requirements(("detector", "policy"), ThresholdSettings, check=_thresholds),
}


def check(strategy: Strategy, definition: Definition) -> Iterator[Problem]:
    """Why the strategy's learner, if it is a built-in one, could not improve it."""
    learner = strategy.learned_by
    if learner is None or ":" in learner.use:
        return
    needs = BUILT_IN.get(learner.use)
    if needs is None:
        advice = did_you_mean(learner.use, BUILT_IN) or (
            f" Use {', '.join(BUILT_IN)}, or an import path such as module:function."
        )
        yield _problem(f'names the learner "{learner.use}", which does not exist.{advice}')
        return
    if strategy.kind not in needs.kinds:
        yield _problem(f'is a {strategy.kind}, which the learner "{learner.use}" cannot improve.')
        return
    if needs.reads_content and definition.privacy.capture == "none":
        message = "has a learner that reads the content of runs, and `privacy.capture` is none."
        yield Problem("no_content", message, ("learner",))
    try:
        settings = msgspec.convert(learner.settings, needs.settings)
    except msgspec.ValidationError as error:
        yield _problem(f"has wrong settings for its learner: {error}", "settings")
    else:
        yield from map(_problem, needs.check(settings, strategy, definition))


def _problem(message: str, *path: str) -> Problem:
    return Problem("learner", message, ("learner", *path))
