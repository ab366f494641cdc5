"""Who is asking, and what they may do: tokens, roles, and verified actors."""

from trimtab.settings import extras

extras.require("server")
