"""The least that each role must be allowed, derived from the catalog of topics."""

from collections.abc import Iterator, Sequence
from typing import Literal

from msgspec import Struct

from trimtab.schemas.catalog import TASKS, TOPICS

ROLES = (
    "agent",
    "caller",
    "executor",
    "scorer",
    "learner",
    "promoter",
    "console",
    "gateway",
    "admin",
    "migration",
)

Operation = Literal["Read", "Write", "Create", "Describe", "DescribeConfigs"]

# The catalog names programs. These roles run one that goes by another name.
_PROGRAMS = {"agent": "sdk", "caller": "callers", "admin": "cli"}
_GROUPS = {
    "scorer": ("scorer",),
    "learner": ("learner",),
    "promoter": ("promoter",),
    "console": ("console",),
    # After a restore, `trimtab rewind` moves their offsets.
    "admin": ("scorer", "learner"),
}


class Acl(Struct, frozen=True, kw_only=True):
    """What a role may do with a resource. In Kafka, Read and Write imply Describe."""

    role: str
    resource: Literal["topic", "group"]
    name: str
    pattern: Literal["literal", "prefixed"]
    operations: tuple[Operation, ...]


def acls(role: str, prefix: str, agents: Sequence[str] = ()) -> list[Acl]:
    """The ACLs that a role needs. `agents` limits an executor or a caller to those agents."""
    own = agents if role in ("executor", "caller") else ()

    def on(resource: Literal["topic", "group"], name: str, *operations: Operation) -> Iterator[Acl]:
        start, each_agent, _ = (prefix + name).partition("{agent}")
        for full in [start + agent for agent in own if each_agent] or [start]:
            yield Acl(
                role=role,
                resource=resource,
                name=full,
                pattern="prefixed" if each_agent and not own else "literal",
                operations=operations,
            )

    found: list[Acl] = []
    for name, operations in _on_topics(role):
        found += on("topic", name, *operations)
    for group in ("executor.{agent}",) if role == "executor" else _GROUPS.get(role, ()):
        found += on("group", group, "Read")
    if role == "learner":  # Its analyst asks whether an executor is there to screen a draft.
        found += on("group", "executor.{agent}", "Describe")
    return found


def _on_topics(role: str) -> Iterator[tuple[str, list[Operation]]]:
    program = _PROGRAMS.get(role, role)
    for topic in TOPICS:
        # Replaying a dead letter reads the original record, and sends it again.
        replays = role == "admin" and not topic.compacted
        allowed: dict[Operation, bool] = {
            "Read": program in topic.readers or replays,
            "Write": program in topic.writers or (replays and program not in topic.readers),
            "Create": role == "migration" or (role == "promoter" and topic is TASKS),
            "Describe": role == "migration" or (role == "admin" and not replays),
            "DescribeConfigs": role in ("admin", "migration"),
        }
        if operations := [operation for operation in allowed if allowed[operation]]:
            yield topic.name, operations
