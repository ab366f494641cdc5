"""The rules for an agent's use of models."""

from collections import Counter
from collections.abc import Iterator

import msgspec

from trimtab.content.problems import Problem, did_you_mean
from trimtab.schemas.claude import ClaudeUse
from trimtab.schemas.definition import Definition
from trimtab.schemas.learners import AnalystSettings
from trimtab.schemas.models import ModelUse
from trimtab.schemas.quantities import fraction
from trimtab.schemas.verifiers import JudgeVerifier
from trimtab.verifiers import matching


def check(definition: Definition) -> Iterator[Problem]:
    if definition.model is not None and definition.claude != ClaudeUse():
        message = "`claude` is the earlier form of `model`. Move its keys there, `model` as `name`."
        yield Problem("invalid", message, ("claude",))
    yield from _prompt_agent(definition)
    yield from _reply(definition.model_use)
    yield from _analysts(definition)
    for name, verifier in definition.verifiers.items():
        if isinstance(verifier, JudgeVerifier):
            yield from _judge(definition, name, verifier)


def _prompt_agent(definition: Definition) -> Iterator[Problem]:
    name, key = definition.model_use.prompt, definition.model_key
    if name is None:
        return
    prompts = [n for n, strategy in definition.strategies.items() if strategy.kind == "prompt"]
    if name not in prompts:
        advice = did_you_mean(name, prompts)
        message = f'{key}.prompt names "{name}", which is not a prompt strategy.{advice}'
        yield Problem("invalid", message, (key, "prompt"))
    if definition.entrypoint:
        message = f"an agent is run by its `entrypoint` or by `{key}.prompt`. Remove one of them."
        yield Problem("invalid", message, (key, "prompt"))


def _reply(use: ModelUse) -> Iterator[Problem]:
    if use.reply_schema is None:
        return
    key = "choices" if use.choices else "schema"
    if use.prompt is None:
        message = f"model.{key} describes a prompt agent's reply, so it needs model.prompt."
        yield Problem("invalid", message, ("model", key))
    if use.choices and use.schema is not None:
        yield Problem("invalid", "model has `choices` and `schema`. Remove one.", ("model", key))
    for choice, count in Counter(use.choices).items():
        if count > 1:
            yield Problem("invalid", f'model.choices has "{choice}" twice.', ("model", key))
    for problem in matching.check_schema(use.schema or {}):
        yield Problem(problem.code, f"model {problem.message}", ("model", key))


def _analysts(definition: Definition) -> Iterator[Problem]:
    for name, strategy in definition.strategies.items():
        learner = strategy.learned_by
        if learner and learner.use == "analyst":
            try:
                msgspec.convert(learner.settings, AnalystSettings)
            except msgspec.ValidationError as error:
                message = f'strategy "{name}" has wrong settings for the analyst: {error}'
                yield Problem("learner", message, ("strategies", name, "learner", "settings"))


def _judge(definition: Definition, name: str, verifier: JudgeVerifier) -> Iterator[Problem]:
    if not 0 < fraction(verifier.sample) <= 1:
        message = f'verifier "{name}" must have a `sample` above 0% and at most 100%.'
        yield Problem("invalid", message, ("verifiers", name, "sample"))
    decides = definition.objective and definition.objective.optimize_for == name
    unattended = any(definition.plan(s).approval == "auto" for s in definition.declarations)
    if decides and unattended and not verifier.may_promote:
        message = (
            f'the judge "{name}" is the objective, so under `approval: auto` a model\'s opinion '
            "alone would promote. Use `approval: manual`, or give the judge `may_promote: true`."
        )
        yield Problem("judge_alone", message, ("verifiers", name))
