"""The analyst: a learner that has a model study an agent's failures and edit its prompt."""

from trimtab.learner.failures.recounts import recount
from trimtab.learner.learners.analyst.executors import Executors
from trimtab.learner.learners.analyst.search import learn
from trimtab.plugins import Draft, Lesson, NoChange
from trimtab.promoter.queries.agents import LineageKey
from trimtab.service.connections import Connections

__all__ = ["learn", "learn_in_service"]


async def learn_in_service(connections: Connections, lesson: Lesson) -> Draft | NoChange:
    """`learn`, with the stored failure groups and the agent's executors."""
    grouper = await recount(connections.engine, lesson.definition, LineageKey.of(lesson.active))
    return await learn(lesson, grouper, Executors(connections, lesson))
