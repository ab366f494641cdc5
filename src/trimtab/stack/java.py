"""A Java runtime that can run Kafka."""

import os
import re
import shutil
from collections.abc import Callable
from pathlib import Path

from trimtab.stack import commands, conda
from trimtab.stack.cache import fetch_once, user_cache
from trimtab.stack.errors import StackError

_OLDEST = 17
_FETCHED = 21


def find_java(progress: Callable[[str], None]) -> Path:
    """The machine's `java` if it is recent enough, else one from conda-forge."""
    for java in _installed():
        if _major_version(java) >= _OLDEST:
            return java

    def install(prefix: Path) -> None:
        progress(f"Downloading Java {_FETCHED} from conda-forge (once)")
        advice = f"Check the network, or install Java {_OLDEST} or later."
        conda.install(f"openjdk={_FETCHED}", prefix, advice=advice)

    return fetch_once(user_cache() / f"openjdk-{_FETCHED}", install) / "lib/jvm/bin/java"


def _installed() -> list[Path]:
    java_home = os.environ.get("JAVA_HOME")
    candidates = [java_home and Path(java_home, "bin", "java"), shutil.which("java")]
    return [Path(java).absolute() for java in candidates if java]


def _major_version(java: Path) -> int:
    """Java's major version, or 0 if it does not run, like the placeholder that macOS ships."""
    try:
        output = commands.run(
            [java, "-version"], purpose="run Java", env=commands.plain_environment()
        )
    except StackError:
        return 0
    match = re.search(r'version "(\d+)', output)
    return int(match[1]) if match else 0
