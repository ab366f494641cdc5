"""The analyst: a learner that has a model study an agent's failures and edit its prompt."""

from trimtab.learner.failures.recounts import recount
from trimtab.learner.learners.analyst import search
from trimtab.learner.learners.analyst.executors import Executors
from trimtab.learner.lessons.lesson import ServiceLesson
from trimtab.plugins import Draft, NoChange
from trimtab.promoter.queries.agents import LineageKey


async def learn(lesson: ServiceLesson) -> Draft | NoChange:
    """Search for a better prompt, from the stored failure groups and on the agent's executors."""
    connections = lesson.connections
    grouper = await recount(connections.engine, lesson.definition, LineageKey.of(lesson.active))
    return await search.learn(lesson, grouper, Executors(connections, lesson))
