"""Checks the `model` section of an agent file."""

from collections import Counter
from collections.abc import Iterator

from trimtab.content.problems import Problem, did_you_mean
from trimtab.content.schema_checks import check_schema
from trimtab.kinds import KINDS
from trimtab.schemas.claude import ClaudeUse
from trimtab.schemas.definition import Definition
from trimtab.schemas.models import ModelUse


def check(definition: Definition) -> Iterator[Problem]:
    if definition.model is not None and definition.claude != ClaudeUse():
        message = "`claude` is the earlier form of `model`. Move its keys there, `model` as `name`."
        yield Problem("invalid", message, ("claude",))
    yield from _prompt_agent(definition)
    yield from _reply(definition.model_use)


def _prompt_agent(definition: Definition) -> Iterator[Problem]:
    name, key = definition.model_use.prompt, definition.model_key
    if name is None:
        return
    prompts = [n for n, strategy in definition.strategies.items() if KINDS[strategy.kind].is_text]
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
    for problem in check_schema(use.schema or {}):
        yield Problem(problem.code, f"model {problem.message}", ("model", key))
