"""Worked examples in a prompt: one line each, whose mark names its run and renders as nothing."""

import re
from collections.abc import Container
from typing import Any
from urllib.parse import quote, unquote

import msgspec

from trimtab.content.template import RUN_MARK, Template
from trimtab.content.values import map_texts, texts

_LINE = re.compile(rf"^{RUN_MARK}.*\n?", re.MULTILINE)


def line(run: str, given: Any, answer: Any) -> str:
    """One example. Its values are JSON, so neither can end the line or pose as an instruction."""
    given, answer = (msgspec.json.encode(value).decode() for value in (given, answer))
    text = Template.escape(f"Example: the answer to {given} is {answer}.")
    return f"{{{{run:{quote(run, safe='')}}}}}{text}"


def run_of(text: str) -> str | None:
    """The run of the example with which this text begins, if it does."""
    found = _LINE.match(text)
    return unquote(found["run"]) if found else None


def runs_in(content: Any) -> set[str]:
    """The ids of the runs that a prompt's examples name."""
    return {unquote(found["run"]) for text in texts(content) for found in _LINE.finditer(text)}


def without(content: Any, runs: Container[str]) -> Any:
    """A prompt, less the examples from these runs."""

    def kept(found: re.Match[str]) -> str:
        return "" if unquote(found["run"]) in runs else found[0]

    return map_texts(content, lambda text: _LINE.sub(kept, text))
