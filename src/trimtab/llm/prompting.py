"""A prompt agent's one call."""

from collections.abc import Sequence
from typing import Any

import msgspec

from trimtab.llm.models import MeteredModel
from trimtab.llm.quoting import as_data
from trimtab.schemas.definition import Definition
from trimtab.schemas.models import Reply
from trimtab.schemas.prompts import Message


async def answer(
    model: MeteredModel, definition: Definition, prompt: Sequence[Message], given: Any
) -> tuple[Reply, Any]:
    """The reply and the run's output: its text, its choice or its parsed value."""
    use = definition.model_use
    messages = _conversation(definition, prompt, given)
    return await model.complete(messages, max_tokens=use.max_tokens, schema=use.reply_schema)


def _conversation(definition: Definition, prompt: Sequence[Message], given: Any) -> list[Message]:
    """The task's input is the last message, unless the prompt ends with a user's of its own.

    With neither, the prompt's last message is sent as the user's, since a model needs one.
    """
    *earlier, last = prompt
    if last.role == "user":
        return list(prompt)
    if given is None or isinstance(given, str):
        text = given or ""
    elif definition.model_use.redact:
        text = as_data(given, definition)
    else:
        text = msgspec.json.encode(given).decode()
    if text.strip():
        return [*prompt, Message("user", text)]
    return [*earlier, Message("user", last.content)]
