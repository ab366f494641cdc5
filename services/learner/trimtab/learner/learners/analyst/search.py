"""One lesson: draft, screen, reflect on what still fails, and propose the best.

The search follows GEPA (Agrawal et al. 2025, "Reflective Prompt Evolution Can Outperform
Reinforcement Learning"). A draft is tried on a small batch before all development runs, and each
round builds on a draft that is the best on some run, which need not be the best on average.
"""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean

import msgspec

from trimtab.learner.failures.grouper import Grouper
from trimtab.learner.learners.analyst import drafter
from trimtab.learner.learners.analyst.material import Failures, Material, failures_in, gather
from trimtab.learner.learners.analyst.proposal import no_change, proposal
from trimtab.learner.learners.analyst.questions import Questions
from trimtab.learner.learners.analyst.screen import Replay, Screen, UnscreenedError, gain
from trimtab.llm import Model, ModelError
from trimtab.plugins import Draft, Lesson, NoChange
from trimtab.schemas.learners import AnalystSettings

_FIRST_BATCH = 8
_NOISE = 1 / _FIRST_BATCH  # A better draft often loses one run more than it wins, out of so few.


@dataclass
class Screened:
    """A draft with its merit on each development run, and the groups in which it fails."""

    draft: drafter.Draft
    merits: dict[str, float]
    failures: Sequence[Failures]
    built_on: int = 0


async def learn(lesson: Lesson, grouper: Grouper, replay: Replay) -> Draft | NoChange:
    model = lesson.model
    assert model is not None
    settings = msgspec.convert(lesson.settings, AnalystSettings)
    material = await model.pin("material", await gather(lesson, settings, grouper), Material)
    if not material.groups:
        return NoChange("There is no failed run that it may read.")
    grouper = replace(grouper, known=[*grouper.known, *(g.fault for g in material.groups)])
    return await _Search(model, lesson, settings, material, grouper, replay).run()


def next_base(pool: Sequence[Screened]) -> Screened | None:
    """The least used of the drafts that fail somewhere, and that no other beats everywhere."""

    def dominated(one: Screened) -> bool:
        rises = ([o.merits[r] - m for r, m in one.merits.items() if r in o.merits] for o in pool)
        return any(rise and min(rise) >= 0 and max(rise) > 0 for rise in rises)

    front = [screened for screened in pool if screened.failures and not dominated(screened)]
    return min(front, key=lambda s: (s.built_on, -fmean(s.merits.values() or [0])), default=None)


class _Search:
    def __init__(
        self,
        model: Model,
        lesson: Lesson,
        settings: AnalystSettings,
        material: Material,
        grouper: Grouper,
        replay: Replay,
    ) -> None:
        self._model = model
        self._lesson = lesson
        self._settings = settings
        self._material = material
        self._grouper = grouper
        self._screen = Screen(replay, model, lesson.definition)
        questions = Questions(model, lesson, settings)
        self._drafter = drafter.Drafter(questions, lesson, settings, material, self._check_budget)
        self._development = [run.run for run in material.development]
        self._parent = Screened(drafter.Draft(lesson.active.content), {}, material.groups)
        self._pool = [self._parent]
        self._tried: list[drafter.Draft] = []

    async def run(self) -> Draft | NoChange:
        """A lesson that is cut short ends with the best draft that was screened before."""
        try:
            for _ in range(self._settings.rounds):
                tried = len(self._tried)
                if base := next_base(self._pool):
                    await self._round(base)
                if len(self._tried) == tried:
                    break
        except UnscreenedError as error:
            if not self._parent.merits:
                return self._propose(self._tried[0], f"Unscreened. {error}")
            self._drafter.setbacks.append(str(error))
        except ModelError:
            if self._best() is None:
                raise
        if (best := self._best()) is None:
            return no_change(self._drafter.setbacks, self._drafter.advice)
        return self._propose(
            best.draft, f"Screened, the best of {len(self._tried)}: {self._score(best)}."
        )

    async def _round(self, base: Screened) -> None:
        base.built_on += 1
        last = len(self._tried) + self._settings.candidates
        async with contextlib.aclosing(self._drafter.drafts(base.draft, base.failures)) as drafts:
            async for draft in drafts:
                if any(draft.content == earlier.content for earlier in self._tried):
                    continue
                self._tried.append(draft)
                screened = await self._try(draft, base)
                if len(self._tried) == last or (screened and not screened.failures):
                    return

    async def _try(self, draft: drafter.Draft, base: Screened) -> Screened | None:
        if not self._development:
            raise UnscreenedError("No development run can be made again.")
        screen, parent = self._screen, self._parent
        if not parent.merits:
            self._check_budget()
            parent.merits = screen.merits(await screen.run(parent.draft.content, self._development))
            if not parent.merits:
                raise UnscreenedError("No development run got a score.")
        self._check_budget()
        runs = await screen.run(draft.content, self._development[:_FIRST_BATCH])
        if gain(base.merits, screen.merits(runs)) < -_NOISE:
            self._drafter.setbacks.append(f"A draft did worse on its first {len(runs)} runs.")
            return None
        runs |= await screen.run(draft.content, self._development[_FIRST_BATCH:])
        tokens = self._material.tokens_per_run
        failures = await failures_in(list(runs.values()), self._grouper, tokens)
        self._pool.append(screened := Screened(draft, screen.merits(runs), failures))
        self._drafter.setbacks.append(f"A draft scored {self._score(screened)}.")
        return screened

    def _best(self) -> Screened | None:
        best = max(self._pool, key=lambda screened: gain(self._parent.merits, screened.merits))
        return None if best is self._parent else best

    def _score(self, screened: Screened) -> str:
        rise, runs = gain(self._parent.merits, screened.merits), len(screened.merits)
        return f"{rise:+.2f} against its parent, on a scale of 0 to 1, on {runs} development runs"

    def _propose(self, draft: drafter.Draft, screening: str) -> Draft:
        return proposal(self._lesson, self._material, draft, screening, self._drafter.advice)

    def _check_budget(self) -> None:
        if self._model.tokens + self._screen.tokens >= self._settings.tokens:
            limit = f"{self._settings.tokens:,}"
            raise ModelError("budget", f"The lesson has spent its {limit} tokens. Raise `tokens`.")
