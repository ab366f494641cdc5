"""The `prompt` kind: one template, or a list of messages that each hold one."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import msgspec

from trimtab.content.problems import Problem, did_you_mean
from trimtab.content.template import Template
from trimtab.content.values import squeeze
from trimtab.kinds import worked_examples
from trimtab.schemas.definition import Strategy
from trimtab.schemas.prompts import Message, Role

_TEXT = "one text"
_OPEN = "messages that do not end with a user's"
_CLOSED = "messages that end with a user's"


@dataclass(frozen=True, slots=True)
class Prompt:
    """A parsed prompt. `variables` has each once, in order of first use."""

    templates: tuple[tuple[Role, Template], ...]
    variables: tuple[str, ...]

    def render(self, values: Mapping[str, str]) -> list[Message]:
        return [Message(role, template.render(values)) for role, template in self.templates]


def messages(content: Any) -> list[Message]:
    """One text is one system message. Raises `msgspec.ValidationError` for any other content."""
    if isinstance(content, str):
        return [Message("system", content)]
    return msgspec.convert(content, list[Message])


def form(content: Any) -> str:
    """What the agent's code relies on: which call renders it, and who adds the user's message."""
    if isinstance(content, str):
        return _TEXT
    roles = [turn.role for turn in messages(content) if turn.role != "system"]
    return _CLOSED if roles[-1:] == ["user"] else _OPEN


def transcript(turns: Iterable[Message]) -> str:
    """Messages for a person to read. Their text is indented, so none can pose as a role."""
    lines = []
    for turn in turns:
        lines += [f"{turn.role}:", *(f"  {line}" for line in turn.content.splitlines())]
    return "\n".join(lines)


def instructions(content: Any) -> str:
    """The template that a learner edits: the prompt's text, or its first message's."""
    return messages(content)[0].content


def with_instructions(content: Any, text: str) -> Any:
    """The content, in the same form, with `text` in place of its `instructions`."""
    return text if isinstance(content, str) else [{**content[0], "content": text}, *content[1:]]


def check(content: Any, declared: Strategy) -> Iterator[Problem]:
    if fault := _shape_fault(content) or _form_fault(content, declared.content):
        yield Problem("invalid", fault)
        return
    if worked_examples.runs_in(content) and not declared.examples_from_runs:
        message = "holds examples from runs, which needs `examples_from_runs: true`."
        yield Problem("examples_from_runs", message)
    for name in parse(content).variables:
        if name not in declared.variables:
            advice = did_you_mean(name, declared.variables) or (
                rf" Declare it under `variables`, or write \{{{{{name}}}}} for the text itself."
            )
            yield Problem(
                "variable_unknown", f"uses {{{{{name}}}}}, which is not declared.{advice}"
            )


def check_change(parent: Any, content: Any, declared: Strategy) -> Iterator[Problem]:
    kept = set(parse(content).variables)
    for name in parse(parent).variables:
        if name in declared.variables and name not in kept:
            yield Problem(
                "variable_dropped",
                f"drops {{{{{name}}}}}. To retire a variable, remove it from the agent file.",
            )
    # Text binds a model by who says it, so only the agent file may give it to another role.
    before, after, filed = messages(parent), messages(content), messages(declared.content)
    for text in declared.protected:
        roles = _roles_saying(text, after)
        if roles and roles.isdisjoint(_roles_saying(text, [*before, *filed])):
            yield Problem("protected_text", f'moves the protected text "{text}" to another role.')


def parse(content: Any) -> Prompt:
    templates = tuple((turn.role, Template.parse(turn.content)) for turn in messages(content))
    used = (name for _, template in templates for name in template.variables)
    return Prompt(templates, tuple(dict.fromkeys(used)))


def weight(content: Any) -> int:
    return sum(len("".join(turn.content.split())) for turn in messages(content))


def _shape_fault(content: Any) -> str | None:
    wanted = "is a prompt, so its content must be text or a list of messages"
    try:
        turns = messages(content)
    except msgspec.ValidationError as error:
        detail = (
            f", each with a `role` and a `content`: {error}" if isinstance(content, list) else ""
        )
        return f"{wanted}{detail}."
    if not (turns and all(turn.content.strip() for turn in turns)):
        return f"{wanted}, and not empty."
    return None


def _form_fault(content: Any, filed: Any) -> str | None:
    """Why code that was written for the agent file's prompt could not send this one."""
    wanted, found = form(filed), form(content)
    # `run.messages` gives one text as a system message, so a prompt can move to messages by a test.
    if wanted == found or (wanted, found) == (_OPEN, _TEXT):
        return None
    return f"is {found}, but the agent's code expects {wanted}, as its file has."


def _roles_saying(text: str, turns: Iterable[Message]) -> set[Role]:
    return {turn.role for turn in turns if squeeze(text) in squeeze(turn.content)}
