"""An agent's last known versions, on disk, for a start while trimtab is down."""

import contextlib
import logging
import os
from pathlib import Path

import msgspec
from msgspec import Struct

from trimtab.schemas.versions import Content, Serving

log = logging.getLogger("trimtab.sdk")


class Known(Struct, frozen=True):
    """The current records, and by the same keys the versions that have been active, newest last."""

    records: dict[str, Serving] = {}
    history: dict[str, tuple[Content, ...]] = {}


def read(path: Path) -> Known:
    try:
        return msgspec.json.decode(path.read_bytes(), type=Known)
    except FileNotFoundError:
        return Known()
    except (OSError, ValueError) as error:
        log.warning("trimtab is ignoring its cache %s: %s", path, error)
        return Known()


def write(path: Path, known: Known) -> None:
    """Replaces the file whole, so that a crash or another process never sees half of it."""
    draft = path.with_suffix(f".{os.urandom(4).hex()}.draft")
    try:
        for folder in (path.parent.parent, path.parent):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with draft.open("xb") as file:
            file.write(msgspec.json.encode(known))
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        with contextlib.suppress(OSError):
            draft.unlink()
        log.warning("trimtab cannot keep its versions in %s: %s", path, error)
