"""Compares an agent file with the active versions, for `trimtab export`."""

from collections.abc import Sequence
from typing import Any, Literal

from msgspec import Struct

from trimtab.kinds import KINDS
from trimtab.kinds.filed import as_filed, stands_for
from trimtab.schemas.definition import Definition
from trimtab.schemas.fields import SHARED
from trimtab.schemas.hashing import digest
from trimtab.schemas.versions import Version

State = Literal["same", "behind", "edited", "proposed", "unapplied"]


class Difference(Struct, frozen=True, kw_only=True):
    """One strategy of the file against its active, shared version.

    `behind` content is in the ledger, so replacing it loses nothing. `edited` content is in no
    version, and `proposed` content awaits its decision. An `unapplied` strategy has no version.
    """

    strategy: str
    state: State
    active: int | None = None
    content: Any = None
    examples_left_out: int = 0
    tenants_left_out: tuple[str, ...] = ()


def compare(
    filed: Definition, applied: Definition, versions: Sequence[Version], *, run_examples: bool
) -> list[Difference]:
    """Each strategy's difference.

    Without `run_examples`, no example from a run enters the file that is not there already.
    """
    return [
        _difference(name, filed, applied, [v for v in versions if v.strategy == name], run_examples)
        for name in filed.strategies
    ]


def _difference(
    name: str, filed: Definition, applied: Definition, versions: list[Version], run_examples: bool
) -> Difference:
    declared = filed.strategies[name]
    shared = [v for v in versions if v.tenant == SHARED and v.kind == declared.kind]
    active = next((v for v in shared if v.status == "active"), None)
    if active is None or name not in applied.strategies:
        return Difference(strategy=name, state="unapplied")

    kind = KINDS[declared.kind]
    held = {v.status for v in shared if stands_for(kind, declared.content, v.content)}
    content = active.content
    if not run_examples:
        content = as_filed(kind, content, declared.content)
    left_out = kind.runs_in(active.content) - kind.runs_in(content)
    state: State = "edited"
    if "active" in held and kind.runs_in(content) == kind.runs_in(declared.content):
        state = "same"
    elif "candidate" in held and declared.content == applied.strategies[name].content:
        state = "proposed"
    elif held or digest(declared.content) == digest(applied.strategies[name].content):
        state = "behind"
    own = (v for v in versions if v.status == "active" and v.hash != active.hash)
    return Difference(
        strategy=name,
        state=state,
        active=active.number,
        content=content,
        examples_left_out=len(left_out),
        tenants_left_out=tuple(sorted(version.tenant for version in own)),
    )
