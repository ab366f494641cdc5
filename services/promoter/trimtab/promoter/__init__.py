"""The promoter: the only writer of versions and definitions. `core` decides; the rest is I/O."""

from trimtab.settings import extras

extras.require("server")
