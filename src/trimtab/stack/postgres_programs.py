"""PostgreSQL's server programs: the machine's, or else conda-forge's."""

import re
import shutil
from collections.abc import Callable
from pathlib import Path

from trimtab.stack import commands, conda
from trimtab.stack.cache import fetch_once
from trimtab.stack.errors import StackError

_OLDEST = 14
_FETCHED = 18

# Where Debian, Red Hat and Homebrew keep the server off the PATH.
_USUAL_FOLDERS = ("usr/lib/postgresql/*/bin", "usr/pgsql-*/bin", "opt/homebrew/opt/postgresql*/bin")


def find_programs(
    major: int | None, *, user: str | None, cache: Path, progress: Callable[[str], None]
) -> Path:
    """A folder with `postgres` and `initdb` that `user` can run.

    Data opens only under the major version that made it, so `major` asks for exactly
    that one. None takes any that is recent enough.
    """
    for folder in _installed():
        found = _major_version(folder, user)
        if found == major or (major is None and found >= _OLDEST):
            return folder

    wanted = major or _FETCHED
    if major:
        advice = (
            f"The stack's data was made by PostgreSQL {major}, and no other version can open "
            f"it. Install PostgreSQL {major}, or delete the stack's data."
        )
    else:
        advice = f"Check the network, or install PostgreSQL {_OLDEST} or later."

    def install(prefix: Path) -> None:
        progress(f"Downloading PostgreSQL {wanted} from conda-forge (once)")
        prefix.chmod(0o755)
        conda.install(f"postgresql={wanted}", prefix, advice=advice)

    return fetch_once(cache / f"postgresql-{wanted}", install) / "bin"


def _installed() -> list[Path]:
    on_path = shutil.which("postgres")
    folders = [Path(on_path).resolve().parent] if on_path else []
    for pattern in _USUAL_FOLDERS:
        folders += sorted(Path("/").glob(pattern), reverse=True)
    return [folder for folder in folders if shutil.which("initdb", path=folder)]


def _major_version(folder: Path, user: str | None) -> int:
    """The server's major version, or 0 if `user` cannot run it, as with one in root's home."""
    try:
        output = commands.run(
            [folder / "postgres", "--version"],
            purpose="run PostgreSQL",
            env=commands.plain_environment(),
            cwd=Path("/"),
            user=user,
        )
    except StackError:
        return 0
    match = re.search(r"\(PostgreSQL\) (\d+)", output)
    return int(match[1]) if match else 0
