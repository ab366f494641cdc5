"""The peers' own environment, installed once from peers.lock into the user's cache."""

import os
import subprocess
import sys
from pathlib import Path

from trimtab.schemas.hashing import digest
from trimtab.stack.cache import fetch_once, user_cache

_ROOT = Path(__file__).parents[2]
_LOCK = Path(__file__).with_name("peers.lock")
_NO_TELEMETRY = {
    "DO_NOT_TRACK": "true",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    # Or it fetches its table of models' prices.
    "MLFLOW_MODEL_CATALOG_URI": "",
}


def python() -> Path:
    """Its interpreter, which has the peers and not trimtab."""
    folder = user_cache() / f"peers-{digest(_LOCK.read_text())[:12]}"
    return fetch_once(folder, _install) / "bin" / "python"


def environment() -> dict[str, str]:
    """For a peer's process, which can then import `benchmarks.bench.payload`.

    None of the user's endpoints, keys or proxies is passed on, so it sends only where it is told.
    """
    kept = {name: os.environ[name] for name in ("PATH", "HOME", "TMPDIR") if name in os.environ}
    return kept | _NO_TELEMETRY | {"PYTHONPATH": str(_ROOT)}


def _install(folder: Path) -> None:
    print("Installing the peers", file=sys.stderr)
    uv = sys.executable, "-m", "uv", "--quiet"
    subprocess.run([*uv, "venv", "--python", sys.executable, folder], check=True)
    install = "pip", "install", "--compile-bytecode", "--python", folder / "bin" / "python"
    subprocess.run([*uv, *install, "--requirements", _LOCK], check=True)
