"""The promoter: the only writer of versions and definitions. `domain` decides; the rest is I/O."""

from trimtab.settings import extras

extras.require("server")
