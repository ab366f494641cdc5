"""Applies an agent's `privacy` section to its events, and redacts candidates.

Ids, units, tenants, labels, authors and subjects are keys, by which events are joined: they stay.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import msgspec
from msgspec import structs

from trimtab.content import patterns
from trimtab.privacy.redaction import finds, redact, redact_value
from trimtab.schemas.definition import Privacy
from trimtab.schemas.proposals import Candidate
from trimtab.schemas.runs import Feedback, ResolvedPrompt, Run, Step, Trace

Recorded = TypeVar("Recorded", bound=Run | Trace | Feedback)
_Part = TypeVar("_Part", Run, Step, Feedback)

NOT_CAPTURED = "[not captured]"
_OF_A_RUN = "goal", "input", "output"
_OF_A_STEP = "input_summary", "output_summary", "arguments", "result", "branch"


def check_usable(privacy: Privacy) -> None:
    """Raises ValueError now, rather than let `screened` fail inside an agent's run."""
    for name, pattern in privacy.patterns.items() if privacy.capture != "full" else ():
        try:
            patterns.compiled(pattern)
        except patterns.PatternError as error:
            raise ValueError(f"privacy.patterns.{name} {error}") from None


def screened(event: Recorded, privacy: Privacy) -> Recorded:
    """The event with its content kept, redacted or left out, as `privacy.capture` says."""
    if privacy.capture == "full":
        return event
    result: Recorded = _SCREENS[type(event)](event, privacy)
    return result


def with_redacted_reasons(candidate: Candidate, parent: Any, privacy: Privacy) -> Candidate:
    """Redacts the summary, rationale and findings, but not what the parent already contains."""
    clean = partial(redact, own=privacy.patterns, keep=finds(parent, privacy.patterns))
    return structs.replace(
        candidate,
        summary=clean(candidate.summary),
        rationale=clean(candidate.rationale),
        findings=tuple(structs.replace(f, text=clean(f.text)) for f in candidate.findings),
    )


def with_redacted_content(candidate: Candidate, parent: Any, privacy: Privacy) -> Candidate:
    """Redacts the content, and lists the kinds removed in `redacted`, for the guards to see."""
    own, content = privacy.patterns, msgspec.to_builtins(candidate.content)
    known = finds(parent, own)
    kinds = tuple(sorted({kind for kind, _ in finds(content, own) - known}))
    return structs.replace(
        candidate, content=redact_value(content, own, keep=known), redacted=kinds
    )


def _run(run: Run, privacy: Privacy) -> Run:
    if run.capture in ("none", privacy.capture):
        return run
    prompts = {
        name: ResolvedPrompt(
            text=_kept(prompt.text, privacy), variables=_kept(prompt.variables, privacy)
        )
        for name, prompt in run.prompts.items()
        if privacy.capture == "redacted"
    }
    error = _error(run.error, privacy)
    return _with(run, _OF_A_RUN, privacy, prompts=prompts, error=error, capture=privacy.capture)


def _trace(trace: Trace, privacy: Privacy) -> Trace:
    steps = (_with(s, _OF_A_STEP, privacy, error=_error(s.error, privacy)) for s in trace.steps)
    return structs.replace(trace, steps=tuple(steps))


def _feedback(feedback: Feedback, privacy: Privacy) -> Feedback:
    """Its value is redacted but never left out, since verifiers need it."""
    value = redact_value(_plain(feedback.value), privacy.patterns)
    return _with(feedback, ("comment",), privacy, value=value)


_SCREENS: dict[type, Callable[..., Any]] = {Run: _run, Trace: _trace, Feedback: _feedback}


def _with(part: _Part, content: tuple[str, ...], privacy: Privacy, **others: Any) -> _Part:
    kept = {name: _kept(getattr(part, name), privacy) for name in content}
    return structs.replace(part, **kept, **others)


def _kept(value: Any, privacy: Privacy) -> Any:
    return None if privacy.capture == "none" else redact_value(_plain(value), privacy.patterns)


def _error(error: str | None, privacy: Privacy) -> str | None:
    """Hides an error's message, and keeps the fact that there was an error."""
    return error and (_kept(error, privacy) or NOT_CAPTURED)


def _plain(value: Any) -> Any:
    return msgspec.json.decode(value) if isinstance(value, msgspec.Raw) else value
