"""The analyst: a learner that has a model study an agent's failures and edit its prompt."""

from trimtab.learner.analyst.executors import Executors
from trimtab.learner.analyst.search import learn
from trimtab.learner.failures.recounts import recount
from trimtab.plugins import Draft, Lesson, NoChange
from trimtab.runtime.wiring import Wiring
from trimtab.store.agents import LineageKey

__all__ = ["learn", "learn_in_service"]


async def learn_in_service(wiring: Wiring, lesson: Lesson) -> Draft | NoChange:
    """`learn`, with the stored failure groups and the agent's executors."""
    grouper = await recount(wiring.engine, lesson.definition, LineageKey.of(lesson.active))
    return await learn(lesson, grouper, Executors(wiring, lesson))
