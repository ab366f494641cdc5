"""Where PostgreSQL keeps its files, and as whom it runs.

An ordinary user's data is in the stack's own folder. PostgreSQL refuses to run as root,
and the account that runs it instead may not be able to enter that folder. So root's data
lives in a system folder, under a random id that only the stack's folder remembers:
deleting the stack's folder still leads to a new, empty database.
"""

import os
import pwd
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from trimtab.stack.cache import user_cache
from trimtab.stack.errors import StackError

_SYSTEM_FOLDER = Path("/var/lib/trimtab")
_ACCOUNTS = ("postgres", "nobody")
_STACK_LINK = "stack"


@dataclass(frozen=True)
class Location:
    folder: Path
    cache: Path
    user: str | None = None

    @property
    def data(self) -> Path:
        return self.folder / "data"


def locate(stack_folder: Path, cluster_id: str) -> Location:
    """The location of a cluster, whether or not it exists yet."""
    if os.geteuid() != 0:
        return Location(stack_folder, user_cache())
    folder = _SYSTEM_FOLDER / "clusters" / cluster_id
    user = folder.owner() if folder.exists() else _unprivileged_account()
    return Location(folder, _SYSTEM_FOLDER / "programs", user)


def claim(location: Location, stack_folder: Path) -> None:
    """Make a location ready for its user, and note which stack it serves."""
    if location.user is None:
        return
    for shared in (_SYSTEM_FOLDER, location.folder.parent, location.cache):
        shared.mkdir(exist_ok=True)
        shared.chmod(0o755)
    account = pwd.getpwnam(location.user)
    location.folder.mkdir(mode=0o700, exist_ok=True)
    os.chown(location.folder, account.pw_uid, account.pw_gid)
    link = location.folder / _STACK_LINK
    link.unlink(missing_ok=True)
    link.symlink_to(stack_folder)


def claimed_by(stack_folder: Path) -> list[Location]:
    """Every location last used from `stack_folder`, also before someone deleted that folder."""
    if os.geteuid() != 0:
        return [Location(stack_folder, user_cache())]
    locations = []
    for folder in _SYSTEM_FOLDER.glob("clusters/*"):
        with suppress(FileNotFoundError):
            if (folder / _STACK_LINK).readlink() == stack_folder:
                locations.append(locate(stack_folder, folder.name))
    return locations


def _unprivileged_account() -> str:
    for name in _ACCOUNTS:
        with suppress(KeyError):
            return pwd.getpwnam(name).pw_name
    raise StackError(
        "PostgreSQL does not run as root, and this machine has no account named "
        f"{' or '.join(_ACCOUNTS)}. Create one, or run trimtab as an ordinary user."
    )
