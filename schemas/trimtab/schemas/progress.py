"""How the scorer tells the other services that an agent has something new."""

from msgspec import Struct

from trimtab.schemas.fields import Name, Time


class Progress(Struct, frozen=True, kw_only=True):
    """At `at`, the scorer stored runs, feedback or scores of this agent in the run store.

    It only says where to look, so it may be repeated or reordered.
    """

    agent: Name
    at: Time
