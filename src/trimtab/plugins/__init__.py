"""What your own verifier or learner is given, and what it returns.

Either is one function, sync or async, that an agent file names by its import path.
"""

from trimtab.content.template import Template
from trimtab.plugins.learner import Draft, Learn, Lesson, NoChange, Rejection, RunSource
from trimtab.plugins.model import Model, ModelError
from trimtab.plugins.verifier import Graded, Observation, Verify

__all__ = [
    "Draft",
    "Graded",
    "Learn",
    "Lesson",
    "Model",
    "ModelError",
    "NoChange",
    "Observation",
    "Rejection",
    "RunSource",
    "Template",
    "Verify",
]
