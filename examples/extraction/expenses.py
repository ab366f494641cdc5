"""Reads the fields of an expense note, with any model behind an OpenAI-compatible server."""

import functools
import json
import os
from typing import Any

from openai import OpenAI

from trimtab.sdk import Run

FIELDS = {
    "type": "object",
    "properties": {
        "merchant": {"type": "string"},
        "amount": {"type": "number"},
        "currency": {"type": "string"},
    },
    "required": ["merchant", "amount", "currency"],
    "additionalProperties": False,
}


@functools.cache
def client() -> OpenAI:
    return OpenAI(base_url=os.environ["EXPENSES_URL"], api_key=os.environ.get("EXPENSES_KEY", "-"))


def handle(run: Run) -> Any:
    reply = client().chat.completions.create(
        model=os.environ["EXPENSES_MODEL"],
        messages=[
            {"role": "system", "content": run.prompt("system")},
            {"role": "user", "content": run.input},
        ],
        response_format={"type": "json_schema", "json_schema": {"name": "note", "schema": FIELDS}},
        temperature=0,
        max_tokens=100,
    )
    return json.loads(reply.choices[0].message.content or "")
