"""The interface of a verifier."""

from collections.abc import Awaitable
from typing import Any, Protocol

from msgspec import Struct, structs

from trimtab.schemas.definition import Definition
from trimtab.schemas.runs import Feedback, Run, Step
from trimtab.schemas.scores import Result


class Observation(Struct, frozen=True, kw_only=True):
    """A run with all that is known about it so far. `expected` is its right answer, if any."""

    run: Run
    steps: tuple[Step, ...] = ()
    feedback: tuple[Feedback, ...] = ()
    scores: dict[str, Result] = {}
    expected: Any = None

    def latest(self, name: str) -> Feedback | None:
        """The newest feedback of a name, whoever gave it."""
        named = (feedback for feedback in self.feedback if feedback.name == name)
        return max(named, key=lambda feedback: (feedback.at, feedback.id), default=None)

    def with_answer(self, definition: Definition) -> "Observation":
        """With a live run's right answer as `expected`, where feedback has given one.

        A replay gets that of the run which it replays, and none of that run's other feedback.
        """
        key, run = definition.answer_key, self.run
        feedback = self.latest(key.feedback) if key and (run.replay_of or not run.trial) else None
        seen = structs.replace(self, feedback=()) if run.replay_of else self
        return structs.replace(seen, expected=feedback.value) if feedback else seen


class Graded(Struct, frozen=True):
    """A score with its explanation."""

    value: float
    explanation: str | None = None


Grade = Graded | float | None


class Verify(Protocol):
    """Scores one finished run, given the verifier's `settings` as keyword arguments.

    None means that there is nothing to score. An exception, a time-out or a value outside the
    verifier's range is recorded as an error, never as a zero. It is called again when feedback
    on the run arrives, and may be called twice for the same observation.
    """

    def __call__(
        self, observation: Observation, /, **settings: Any
    ) -> Grade | Awaitable[Grade]: ...
