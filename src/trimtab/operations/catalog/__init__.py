"""Every operation, in one module for each thing that they are about."""

from typing import Any

from trimtab.operations.catalog import (
    agents,
    audit,
    erasures,
    promotions,
    proposals,
    runs,
    skills,
    tokens,
    versions,
)
from trimtab.operations.operation import Operation

OPERATIONS: tuple[Operation[..., Any], ...] = tuple(
    value
    for module in (agents, versions, proposals, promotions, runs, skills, audit, erasures, tokens)
    for value in vars(module).values()
    if isinstance(value, Operation)
)
