"""Records this version's fixtures and surfaces, in a folder named for it: `make freeze`."""

import os
import shutil
import sys
import tempfile
import tomllib
from contextlib import ExitStack
from pathlib import Path

from tests.compatibility import files, frozen, ledger, surfaces
from tests.support.loop import ROOT, Loop
from trimtab.stack.infrastructure import Infrastructure


def freeze(release, scratch):
    release.mkdir()
    for name in surfaces.SURFACES:
        frozen.write(release / "surfaces" / f"{name}.json", surfaces.current(name))
    files.record(release)
    with ExitStack() as cleanup:
        mirror = os.environ.get("TRIMTAB_MAVEN_MIRROR")
        infrastructure = Infrastructure(scratch, maven_mirror=mirror)
        cleanup.callback(infrastructure.destroy)
        (scratch / "loop").mkdir()
        loop = Loop(infrastructure.start(), scratch / "loop", prefix="trimtab.")
        cleanup.callback(loop.stop)
        ledger.record(release, loop)


def main():
    if unused := files.unused_keys():
        sys.exit(f"First use these keys in a file in {files.AGENTS}: {', '.join(unused)}")
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    with tempfile.TemporaryDirectory() as drafts, tempfile.TemporaryDirectory() as scratch:
        freeze(Path(drafts, version), Path(scratch))
        shutil.rmtree(frozen.FOLDER / version, ignore_errors=True)
        shutil.copytree(Path(drafts, version), frozen.FOLDER / version)
    print(f"Froze {frozen.FOLDER / version}")


if __name__ == "__main__":
    main()
