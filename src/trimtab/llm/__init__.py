"""Language models, on any provider: every call is redacted, budgeted, counted and paid for once.

A service makes one `Models`, and takes a `Model` from it for each piece of work:

    models = Models(Providers(settings), LedgerAccount(engine, tables.LEARNER))
    model = models.model(definition, purpose="naming", trigger=lesson_id)
    name = await model.ask_for(Name, as_data(steps, definition), system="Name this procedure.")

A learner is given one, as `Lesson.model`.
"""

# ruff: noqa: E402
from trimtab.settings import extras

extras.require("server")

from trimtab.llm.accounts import LedgerAccount, MemoryAccount
from trimtab.llm.models import Models
from trimtab.llm.providers import Providers
from trimtab.llm.quotes import as_data
from trimtab.plugins.model import Model, ModelError

__all__ = [
    "LedgerAccount",
    "MemoryAccount",
    "Model",
    "ModelError",
    "Models",
    "Providers",
    "as_data",
]
