"""What your own verifier or learner is given, and what it returns.

Either is one function, sync or async, that an agent file names by its import path.
"""

from trimtab.plugins.asking import Model, ModelError
from trimtab.plugins.learning import Draft, Learn, Lesson, NoChange, Rejection, RunSource
from trimtab.plugins.verifying import Graded, Observation, Verify
from trimtab.strategies.template import Template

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
