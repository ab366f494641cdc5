"""Claude, on the `anthropic` SDK: every call is redacted, budgeted, counted and paid for once.

A service makes one `Claude`, and takes a `Model` from it for each occasion:

    claude = Claude(MessagesApi(settings), LedgerAccount(engine, tables.learner.claude))
    model = claude.model(definition, purpose="naming", occasion=lesson_id)
    name = await model.ask_for(Name, as_data(steps, definition), system="Name this procedure.")

A learner is given one, as `Lesson.claude`.
"""

# ruff: noqa: E402
from trimtab.settings import extras

extras.require("server")

from trimtab.llm.accounts import LedgerAccount, MemoryAccount
from trimtab.llm.api import MessagesApi
from trimtab.llm.claude import Claude
from trimtab.llm.quoting import as_data
from trimtab.plugins.asking import Model, ModelError

__all__ = [
    "Claude",
    "LedgerAccount",
    "MemoryAccount",
    "MessagesApi",
    "Model",
    "ModelError",
    "as_data",
]
