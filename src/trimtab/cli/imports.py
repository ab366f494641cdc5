"""Imports a large module quickly."""

import gc
import importlib
from types import ModuleType


def lasting(name: str) -> ModuleType:
    """Import what the process keeps until it ends, and spare the collector from walking it.

    Collections take a third of the time that SQLAlchemy and its like need to load.
    """
    gc.disable()
    try:
        return importlib.import_module(name)
    finally:
        gc.freeze()
        gc.enable()
