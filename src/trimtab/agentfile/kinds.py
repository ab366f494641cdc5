"""The rules for privacy, for verifiers kept as strategies, and for learners of settings."""

from collections.abc import Iterator
from typing import Any

import msgspec

from trimtab.content import patterns
from trimtab.content.problems import Problem, did_you_mean
from trimtab.kinds import parameters
from trimtab.kinds.verifier import check_fields
from trimtab.schemas import verifiers
from trimtab.schemas.definition import Definition, Learner, Strategy
from trimtab.schemas.learners import ExampleSettings, PreferenceSettings, ThresholdSettings

_READ_CONTENT = "analyst", "examples", "thresholds"


def check_privacy(definition: Definition) -> Iterator[Problem]:
    for name, pattern in definition.privacy.patterns.items():
        if fault := patterns.fault(pattern):
            message = f"privacy.patterns.{name} {fault}"
            yield Problem("invalid", message, ("privacy", "patterns", name))
    if definition.privacy.capture != "none":
        return
    blind = "reads the content of runs, and `privacy.capture` is none."
    for name, verifier in definition.verifiers.items():
        if isinstance(verifier, verifiers.ReadsOutput):
            yield Problem("no_content", f'verifier "{name}" {blind}', ("verifiers", name))
    for name, strategy in definition.strategies.items():
        if strategy.learned_by and strategy.learned_by.use in _READ_CONTENT:
            message = f'the learner of strategy "{name}" {blind}'
            yield Problem("no_content", message, ("strategies", name, "learner"))


def check_strategy(definition: Definition, name: str) -> Iterator[Problem]:
    """Messages lack their subject."""
    strategy = definition.strategies[name]
    if strategy.kind != "verifier" and (strategy.verifier or strategy.agrees_with):
        yield Problem("invalid", "has `verifier` or `agrees_with`, which need `kind: verifier`.")
    if not isinstance(strategy.content, dict):
        return
    if strategy.kind == "verifier":
        yield from _versioned_verifier(definition, name, strategy)
    elif learner := strategy.learned_by:
        try:
            faults = list(_learner(learner, strategy.content))
        except msgspec.ValidationError as error:
            faults = [f"has wrong settings for its learner: {error}"]
        yield from (Problem("learner", fault, ("learner",)) for fault in faults)


def _versioned_verifier(definition: Definition, name: str, strategy: Strategy) -> Iterator[Problem]:
    target = definition.verifier_of(name)
    if target is None and (strategy.verifier or strategy.agrees_with):
        wanted = strategy.verifier or name
        advice = did_you_mean(wanted, definition.verifiers) or " Name one under `verifier`."
        yield Problem("verifier_unknown", f'is for "{wanted}", which is not a verifier.{advice}')
    if (
        target
        and sum(definition.verifier_of(other) == target for other in definition.strategies) > 1
    ):
        yield Problem("invalid", f'is not the only strategy for the verifier "{target}".')
    if strategy.improve and strategy.improve.approval == "auto":
        message = "is a verifier, whose changes always need a person. Remove `approval: auto`."
        yield Problem("invalid", message, ("improve", "approval"))
    for problem in check_fields(definition, name, strategy.content):
        yield Problem(problem.code, problem.message, ("content",))


def _learner(learner: Learner, content: dict[str, Any]) -> Iterator[str]:
    if learner.use == "examples":
        msgspec.convert(learner.settings, ExampleSettings)
    elif learner.use == "thresholds":
        name = msgspec.convert(learner.settings, ThresholdSettings).setting
        if not parameters.is_number(content.get(name)):
            yield f'needs a number "{name}" to learn, or the learner\'s `setting` to name another.'
    elif learner.use == "preferences":
        settings = msgspec.convert(learner.settings, PreferenceSettings)
        learned = [content[name] for name in (settings.people, settings.topics) if name in content]
        if not learned or not all(isinstance(value, dict) for value in learned):
            yield f"needs `{settings.people}: {{}}` or `{settings.topics}: {{}}` in its content."
