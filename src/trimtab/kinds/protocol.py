"""What every kind of strategy provides."""

from collections.abc import Iterator
from typing import Any, Protocol

from trimtab.content.problems import Problem
from trimtab.kinds import parameters, prompt, routing, skill
from trimtab.schemas.definition import Strategy
from trimtab.schemas.fields import Kind


class Rules(Protocol):
    """One kind's rules. A problem's message is a predicate: its caller supplies the subject."""

    def check(self, content: Any, declared: Strategy) -> Iterator[Problem]:
        """Why code written for `declared` could not use this content."""
        ...

    def check_change(self, parent: Any, content: Any, declared: Strategy) -> Iterator[Problem]:
        """Why content that passed `check` may not follow `parent`."""
        ...

    def parse(self, content: Any) -> Any:
        """The immutable form that an agent uses."""
        ...

    def weight(self, content: Any) -> int:
        """How much the content says, to notice a candidate that deletes most of it."""
        ...


RULES: dict[Kind, Rules] = {
    "prompt": prompt,
    "routing": routing,
    "policy": parameters,
    "detector": parameters,
    "skill": skill,
    "verifier": parameters,
}
