"""Replaces a file whole or not at all."""

import os
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

from trimtab.files import DataError


class ReadBackError(Exception):
    """What was written does not read back as what was meant."""


def write_verified(path: Path, data: bytes, reads_back: Callable[[Path], bool]) -> None:
    """Write beside the file, check what was written, and only then put it in the file's place.

    A link is followed, and a file that exists keeps its permissions.
    """
    target = path.resolve()
    try:
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".trimtab-") as folder:
            draft = Path(folder, path.name)
            with draft.open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            if not reads_back(draft):
                raise ReadBackError
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
    except OSError as error:
        message = f"cannot write the file: {error.strerror}. Check its folder."
        raise DataError.at(path, None, message) from error
