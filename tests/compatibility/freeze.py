"""Records this version's fixtures and surfaces, in a folder named for it: `make freeze`."""

import os
import shutil
import sys
import tempfile
import tomllib
from contextlib import ExitStack
from pathlib import Path

from tests.compatibility import files, frozen, ledger, surfaces, transcript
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
        addresses = infrastructure.start()

        def new_loop(name, **settings):
            (scratch / name).mkdir()
            loop = Loop(addresses, scratch / name, **settings)
            cleanup.callback(loop.stop)
            return loop

        ledger.record(release, new_loop("ledger", prefix="trimtab."))
        played = transcript.play(transcript.SCRIPT, new_loop("commands"), release / "SKILL.md")
        frozen.write(release / "transcript.json", played)


def main(version):
    if (frozen.FOLDER / version).exists():
        sys.exit(
            f"{version} is frozen already, in {frozen.FOLDER / version}. Set a new version in "
            "pyproject.toml. If this one was never released, delete its folder first."
        )
    if unplayed := transcript.unplayed(transcript.SCRIPT, surfaces.current("commands")):
        sys.exit(f"First add these commands to {transcript.__file__}: {', '.join(unplayed)}")
    if unused := files.unused_keys():
        sys.exit(f"First use these keys in a file in {files.AGENTS}: {', '.join(unused)}")
    with tempfile.TemporaryDirectory() as drafts, tempfile.TemporaryDirectory() as scratch:
        freeze(Path(drafts, version), Path(scratch))
        shutil.copytree(Path(drafts, version), frozen.FOLDER / version)
    print(f"Froze {frozen.FOLDER / version}")


if __name__ == "__main__":
    main(tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"])
