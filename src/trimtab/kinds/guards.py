"""Guards: the static checks that a candidate passes before anything is measured."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

import msgspec

from trimtab.content.problems import Problem
from trimtab.content.values import squeeze, squeezed, texts
from trimtab.kinds import KINDS
from trimtab.privacy.quotation import quotes
from trimtab.privacy.redaction import finds
from trimtab.schemas import limits
from trimtab.schemas.definition import Definition, Strategy

WAIVABLE = frozenset({"gutted", "personal_data", "withdrawn"})
"""Guards that a person may override, with a reason. The others protect the agent's code."""


def check_content(content: Any, declared: Strategy) -> list[Problem]:
    """Why this content cannot be a version, even the first. Messages lack their subject."""
    size = len(msgspec.json.encode(content))
    if size > limits.CONTENT_BYTES:
        return [Problem("too_large", f"is {size:,} bytes; the limit is {limits.CONTENT_BYTES:,}.")]
    # No squeezed text contains a line break, so none is found across two.
    prose = "\n".join(map(squeeze, texts(content)))
    return [
        *islice(KINDS[declared.kind].check(content, declared), limits.PROBLEMS),
        *(
            Problem("protected_text", f'lacks the protected text "{protected}"')
            for protected in declared.protected
            if squeeze(protected) not in prose
        ),
    ]


def guard(
    definition: Definition, strategy: str, parent: Any, content: Any, *, sources: Sequence[str] = ()
) -> list[Problem]:
    """Why `content` may not follow `parent`. `sources` is what people wrote in its source runs."""
    if squeezed(content) == squeezed(parent):
        problems = [Problem("identical", "is the same as its parent, spacing aside.")]
    else:
        problems = check_content(content, definition.strategy(strategy))
        if not {"invalid", "too_large"} & {problem.code for problem in problems}:
            problems += _check_change(definition, strategy, parent, content, sources)
    return [Problem(problem.code, f"The candidate {problem.message}") for problem in problems]


def personal_data(kinds: Iterable[str]) -> Iterator[Problem]:
    """A problem for each kind of personal data. It omits the data, as the audit log keeps it."""
    for kind in sorted(kinds):
        yield Problem("personal_data", f"adds personal data or a secret ({kind}).")


def _check_change(
    definition: Definition, strategy: str, parent: Any, content: Any, sources: Sequence[str]
) -> Iterator[Problem]:
    declared, own = definition.strategy(strategy), definition.privacy.patterns
    rules = KINDS[declared.kind]
    yield from islice(rules.check_change(parent, content, declared), limits.PROBLEMS)
    yield from rules.check_in_agent(definition, strategy, content)

    before, after = rules.weight(parent), rules.weight(content)
    if after < before / 2:
        yield Problem("gutted", f"deletes {1 - after / before:.0%} of its parent.")

    yield from personal_data({kind for kind, _ in finds(content, own) - finds(parent, own)})

    # Only an example that names its run may quote it, since an erasure can find that one.
    parent, content = (rules.without(each, rules.runs_in(each)) for each in (parent, content))
    if sources and quotes(texts(content), texts(parent), sources):
        yield Problem("quotes_a_run", "quotes a message or a number from the runs it came from.")
