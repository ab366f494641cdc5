"""A lesson as the service makes it."""

from dataclasses import dataclass

from trimtab.plugins import Lesson
from trimtab.service.connections import Connections


@dataclass(frozen=True, kw_only=True)
class ServiceLesson(Lesson):
    """A lesson with the service's connections, which only a built-in learner may rely on."""

    connections: Connections
