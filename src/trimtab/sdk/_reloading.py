"""Keeps an agent's versions current: from the disk at first, then from Kafka."""

import threading
import time

from trimtab.bus.following import Follower
from trimtab.schemas.definition import Definition
from trimtab.schemas.instances import Loaded
from trimtab.schemas.versions import Serving
from trimtab.sdk import _cache
from trimtab.sdk._background import Background
from trimtab.sdk._shelf import Shelf, learn
from trimtab.settings import Settings, SettingsError
from trimtab.strategies.problems import did_you_mean


class Reloader:
    """`shelf` is always whole: a reload swaps it in one assignment, so readers take no lock."""

    def __init__(self, definition: Definition, settings: Settings, background: Background) -> None:
        self._definition = definition
        self._background = background
        self._pins = _pins(definition, settings)
        self._path = settings.home_path / "cache" / f"{settings.prefix}{definition.agent}.json"
        self._known = _cache.read(self._path)
        self.shelf = Shelf(definition, self._known, self._pins)
        self.caught_up = threading.Event()
        self.reload_seconds: float | None = None
        self._follow = Follower(settings, Serving, self._receive, f"{definition.agent}/").run
        if not definition.declarations:
            self.caught_up.set()
        elif settings.kafka:
            background.start(self._follow)

    def loaded(self) -> tuple[Loaded, ...]:
        return self.shelf.loaded

    def close(self) -> None:
        self._background.cancel(self._follow)

    def _receive(self, records: list[Serving], complete: bool) -> None:
        known = learn(self._known, records, complete=complete, keep=self.shelf.recalled)
        if known != self._known:
            self._known = known
            self.shelf = Shelf(self._definition, known, self._pins, self.shelf)
            if records and not complete:
                changed_at = max(record.at for record in records)
                self.reload_seconds = max(0.0, time.time() - changed_at.timestamp())
            _cache.write(self._path, known)
        self.caught_up.set()


def _pins(definition: Definition, settings: Settings) -> dict[str, int]:
    pins = {}
    for pin in settings.pin:
        target, _, version = pin.partition("=")
        agent, _, strategy = target.partition("/")
        if not (strategy and version.isdecimal()):
            raise SettingsError(f'The pin "{pin}" is not of the form AGENT/STRATEGY=VERSION.')
        if agent == definition.agent and definition.declarations:
            if not definition.declares(strategy):
                advice = did_you_mean(strategy, definition.strategies)
                raise SettingsError(f'The pin "{pin}" names no strategy of {agent}.{advice}')
            pins[strategy] = int(version)
    return pins
