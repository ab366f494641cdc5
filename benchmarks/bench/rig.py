"""The Kafka and PostgreSQL that one `make bench` starts, and that every contender shares."""

import contextlib
import os
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from msgspec import structs

from tests.support.loop import Loop, sql
from trimtab.settings import Settings
from trimtab.stack.infrastructure import Addresses, Infrastructure

# Tests shorten these. A benchmark runs as production does.
_AS_SHIPPED = "partitions", "tick_seconds", "settle_seconds", "window_seconds"


@dataclass(frozen=True)
class Rig:
    """`scale` multiplies the sizes of a measurement. Only figures at 1 are recorded."""

    infrastructure: Infrastructure
    addresses: Addresses
    folder: Path
    scale: float
    repeats: int

    def sized(self, count: int) -> int:
        return max(1, round(count * self.scale))

    @contextlib.contextmanager
    def loop(self, **settings: object) -> Iterator[Loop]:
        """A new database and topic prefix, with default settings. No service is started yet."""
        defaults = structs.asdict(Settings())
        chosen = {name: defaults[name] for name in _AS_SHIPPED} | settings
        loop = Loop(self.addresses, Path(tempfile.mkdtemp(dir=self.folder)), **chosen)
        try:
            yield loop
        finally:
            loop.stop()
            # Or it would be vacuumed on a later measurement's time.
            name = loop.settings.database.rpartition("/")[2]
            sql(self.addresses.database, f"DROP DATABASE {name} WITH (FORCE)")


@contextlib.contextmanager
def open_rig(scale: float, repeats: int) -> Iterator[Rig]:
    with tempfile.TemporaryDirectory(prefix="trimtab-bench-") as folder:
        mirror = os.environ.get("TRIMTAB_MAVEN_MIRROR")
        infrastructure = Infrastructure(Path(folder, "stack"), maven_mirror=mirror)
        try:
            yield Rig(infrastructure, infrastructure.start(), Path(folder), scale, repeats)
        finally:
            infrastructure.destroy()
