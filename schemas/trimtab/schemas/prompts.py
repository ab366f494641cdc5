"""A prompt that is a list of messages."""

from typing import Literal

from msgspec import Struct

Role = Literal["system", "user", "assistant"]


class Message(Struct, frozen=True, forbid_unknown_fields=True):
    """One message of a conversation with a model."""

    role: Role
    """Who speaks."""
    content: str
    """What is said."""
